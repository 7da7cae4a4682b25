import "./styles/index.css";
import { createRoot } from "react-dom/client";
import { App } from "./shell/App.js";
import { followSession } from "./shell/session.js";
import { followTheme } from "./ui/index.js";

followTheme();
followSession();
const root = document.getElementById("root");
if (root) createRoot(root).render(<App />);
