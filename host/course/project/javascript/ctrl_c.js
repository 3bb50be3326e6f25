// A clock that wants to say goodbye.

import * as system from "./system.js";

export function broken() {
  system.onSignal("interrupt", () => {
    console.log("goodbye");
  });
  tick();
}

export function fixed() {
  system.onSignal("interrupt", (signal) => {
    console.log("goodbye");
    system.dieBy(signal);
  });
  tick();
}

function tick() {
  for (;;) {
    system.sleep(600);
    console.log("tick");
  }
}
