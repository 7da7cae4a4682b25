import "./styles/index.css";
import { createRoot } from "react-dom/client";
import { RunmeshProvider } from "runmesh/react";
import { connect } from "runmesh/web";
import { Route, Router } from "wouter";
import { RunPage } from "./run/RunPage.js";
import { CallerContext, followTheme } from "./ui/index.js";

followTheme();
const client = connect({ token: localStorage.getItem("runmesh.token") ?? "" });
const root = document.getElementById("root");
if (root)
  createRoot(root).render(
    <RunmeshProvider client={client}>
      <CallerContext value={{ tenant: "default", name: "operator", role: "operator" }}>
        <Router base="/console">
          <Route path="/runs/:id">{({ id }) => <RunPage key={id} id={id} />}</Route>
        </Router>
      </CallerContext>
    </RunmeshProvider>,
  );
