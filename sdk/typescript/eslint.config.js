import { shared } from "./eslint.shared.js";

export default shared(import.meta.dirname);
