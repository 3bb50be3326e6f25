// An editor that loads its settings, and saves them slowly.

import * as system from "./system.js";

export function broken() {
  const settings = load();
  writeSlowly("settings", settings);
}

export function fixed() {
  const settings = load();
  writeSlowly("settings.new", settings);
  system.rename("settings.new", "settings");
}

function load() {
  const settings = system.readFile("settings");
  console.log(`loaded ${settings}`);
  if (!settings.endsWith("}")) throw new Error("the settings are cut short");
  return settings;
}

/**
 * @param {string} name
 * @param {string} text
 */
function writeSlowly(name, text) {
  const file = system.createFile(name);
  for (let start = 0; start < text.length; start += 8) {
    file.write(text.slice(start, start + 8));
    system.sleep(100);
  }
  file.close();
}
