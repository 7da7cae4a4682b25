import { shared } from "../../../sdk/typescript/eslint.shared.js";

export default shared(import.meta.dirname);
