import * as lesson from "./lesson.js";
import { run as runToEnd } from "./system.js";

export const run = { run: () => runToEnd(lesson.broken) };
