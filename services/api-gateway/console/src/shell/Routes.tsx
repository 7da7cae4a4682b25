import { Compass } from "lucide-react";
import { Component, type ReactNode, useEffect } from "react";
import { Link, Redirect, Route, Switch, useLocation } from "wouter";
import { ApprovalsPage, type Inbox } from "../pages/ApprovalsPage.js";
import { RunsPage } from "../pages/RunsPage.js";
import { SandboxesPage } from "../pages/SandboxesPage.js";
import { SnapshotsPage } from "../pages/SnapshotsPage.js";
import { SpendPage } from "../pages/SpendPage.js";
import { WorkersPage } from "../pages/WorkersPage.js";
import { WorkflowPage } from "../pages/WorkflowPage.js";
import { WorkflowsPage } from "../pages/WorkflowsPage.js";
import { RunPage } from "../run/RunPage.js";
import { EmptyState, ErrorState } from "../ui/index.js";

export function Routes({ inbox }: { inbox: Inbox }) {
  const [path] = useLocation();
  // A new page starts at its top, for the eye and for the keyboard.
  useEffect(() => {
    const main = document.querySelector("main");
    main?.scrollTo(0, 0);
    main?.focus();
  }, [path]);
  return (
    <Boundary key={path}>
      <Switch>
        <Route path="/">
          <Redirect to="/runs" replace />
        </Route>
        <Route path="/runs" component={RunsPage} />
        <Route path="/runs/:id">{({ id }) => <RunPage id={id} />}</Route>
        <Route path="/approvals">
          <ApprovalsPage inbox={inbox} />
        </Route>
        <Route path="/workflows" component={WorkflowsPage} />
        <Route path="/workflows/:ref">{({ ref }) => <WorkflowPage reference={ref} />}</Route>
        <Route path="/workers" component={WorkersPage} />
        <Route path="/sandboxes" component={SandboxesPage} />
        <Route path="/snapshots" component={SnapshotsPage} />
        <Route path="/spend" component={SpendPage} />
        <Route>
          <EmptyState
            icon={Compass}
            title="There is no such page"
            action={
              <Link className="button" href="/runs">
                Go to the runs
              </Link>
            }
          />
        </Route>
      </Switch>
    </Boundary>
  );
}

/** Keeps a fault in one page from blanking the navigation too. */
class Boundary extends Component<{ children: ReactNode }, { error?: unknown }> {
  override state: { error?: unknown } = {};

  static getDerivedStateFromError(error: unknown) {
    return { error };
  }

  override render() {
    const { error } = this.state;
    if (!error) return this.props.children;
    return (
      <ErrorState
        title="This page could not be shown"
        error={error}
        onRetry={() => this.setState({ error: undefined })}
      />
    );
  }
}
