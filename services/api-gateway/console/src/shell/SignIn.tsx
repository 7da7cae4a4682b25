import { useState } from "react";
import { Button, Field, Notice, useAction, useTitle } from "../ui/index.js";
import { Brand } from "./Navigation.js";
import { signIn } from "./session.js";

export function SignIn({ problem }: { problem?: string }) {
  useTitle("Sign in");
  const [token, setToken] = useState("");
  const { run, busy, error } = useAction(signIn);
  return (
    <main className="sign-in">
      <Brand />
      <form
        className="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          run(token);
        }}
      >
        <h1>Sign in</h1>
        <Notice tone="warning">{problem}</Notice>
        <p className="muted">Run this command, and open the link that it prints.</p>
        <pre className="code">runmesh console</pre>
        <hr />
        <Field label="Or use a token" hint="It is traded for a session, and is not stored.">
          <input
            type="password"
            required
            autoFocus
            autoComplete="off"
            value={token}
            onChange={(event) => setToken(event.target.value)}
          />
        </Field>
        <Notice error={error} />
        <Button type="submit" variant="primary" busy={busy}>
          Sign in
        </Button>
      </form>
    </main>
  );
}
