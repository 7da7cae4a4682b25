import { useEffect, useMemo } from "react";
import { type Query, RunmeshProvider, useApprovals, useLiveQuery } from "runmesh/react";
import { GetCallerResponseSchema } from "runmesh/gen/runmesh/key/v1/key_pb.js";
import { Code, connect, plain } from "runmesh/web";
import { Router } from "wouter";
import { type Caller, CallerContext, ErrorState, Loading, Notice } from "../ui/index.js";
import { Navigation } from "./Navigation.js";
import { Routes } from "./Routes.js";
import { hasCode, signOut, useSession } from "./session.js";
import { SignIn } from "./SignIn.js";

export function App() {
  const { token, redeeming, problem } = useSession();
  const client = useMemo(() => (token ? connect({ token }) : undefined), [token]);
  if (redeeming) return <Loading label="Signing in" />;
  if (!client) return <SignIn problem={problem} />;
  return (
    <RunmeshProvider client={client}>
      <Router base="/console">
        <Shell />
      </Router>
    </RunmeshProvider>
  );
}

const getCaller: Query<Caller> = async (mesh, signal) =>
  plain(GetCallerResponseSchema, await mesh.services.keys.getCaller({}, { signal }));

function Shell() {
  const caller = useLiveQuery(getCaller, { intervalMs: Infinity });
  // Every page shows their count, so they also tell how the server and the session are.
  const inbox = useApprovals();
  const expired = [caller, inbox].some(({ error }) => hasCode(error, Code.Unauthenticated));
  useEffect(() => {
    if (expired) signOut("Your session has ended. Sign in again to go on where you were.");
  }, [expired]);

  if (!caller.data) {
    return caller.error && !expired ? (
      <ErrorState title="The server does not answer" error={caller.error} onRetry={caller.refresh} />
    ) : (
      <Loading />
    );
  }
  return (
    <CallerContext value={caller.data}>
      <div className="shell">
        <button type="button" className="button skip" onClick={() => document.querySelector("main")?.focus()}>
          Skip to the page
        </button>
        <Navigation pending={inbox.approvals.length} more={inbox.hasMore} />
        <main tabIndex={-1}>
          <Routes inbox={inbox} />
        </main>
        {hasCode(inbox.error, Code.Unavailable) && (
          <div className="away">
            <Notice tone="warning">The server is away. Reconnecting…</Notice>
          </div>
        )}
      </div>
    </CallerContext>
  );
}
