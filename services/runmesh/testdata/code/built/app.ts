import { word } from "installed";
import { workflow } from "runmesh/code";

export default workflow({ name: "app", sandbox: { from: "tools@v1" }, external: ["installed"] }, () => word);
