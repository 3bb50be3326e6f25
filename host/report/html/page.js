// Step-through, the theme switch, and links that open a finding. The page is whole without them.

/**
 * @template {Element} T
 * @param {ParentNode} parent
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T[]}
 */
function all(parent, selector, type) {
  return [...parent.querySelectorAll(selector)].flatMap((element) => (element instanceof type ? [element] : []));
}

/** @param {HTMLElement} timeline */
function makeSteppable(timeline) {
  const [list] = all(timeline, ".steps", HTMLElement);
  const [cursor] = all(timeline, ".cursor", SVGElement);
  const [status] = all(timeline, "output", HTMLElement);
  const steps = all(list, "li", HTMLElement);
  const bars = all(timeline, ".bar", SVGElement);
  let position = -1;

  /** @param {number} wanted */
  function show(wanted) {
    steps[position]?.removeAttribute("aria-current");
    position = Math.min(Math.max(wanted, 0), steps.length - 1);
    const step = steps[position];
    if (!step) return;
    step.setAttribute("aria-current", "step");
    list.scrollTop = step.offsetTop - list.clientHeight / 2;
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, step.dataset.x ?? "0");
    cursor.removeAttribute("visibility");

    const number = Number(step.dataset.step);
    const begun = new Set(bars.filter((bar) => Number(bar.dataset.from) <= number));
    for (const bar of bars) bar.classList.toggle("ahead", !begun.has(bar));
    const open = [...begun].filter((bar) => number < Number(bar.dataset.to)).map((bar) => bar.dataset.what);
    status.textContent = `Step ${position + 1} of ${steps.length}. ${open.join("; ") || "Nothing is running"}.`;
  }

  timeline.addEventListener("keydown", (event) => {
    /** @type {Record<string, number | undefined>} */
    const targets = {
      ArrowLeft: position - 1,
      ArrowUp: position - 1,
      ArrowRight: position + 1,
      ArrowDown: position + 1,
      Home: 0,
      End: steps.length - 1,
    };
    const target = targets[event.key];
    if (target === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    show(target);
  });
  timeline.querySelector(".back")?.addEventListener("click", () => show(position - 1));
  timeline.querySelector(".next")?.addEventListener("click", () => show(position + 1));
  steps.forEach((step, index) => step.addEventListener("click", () => show(index)));
  timeline.querySelector(".controls")?.removeAttribute("hidden");
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
}

/** @param {string} hash */
function openFinding(hash) {
  const finding = document.getElementById(hash.slice(1));
  if (finding instanceof HTMLDetailsElement) finding.open = true;
}

all(document, ".timeline", HTMLElement).forEach(makeSteppable);
for (const button of all(document, "#theme", HTMLElement)) {
  button.addEventListener("click", switchTheme);
  button.hidden = false;
}
for (const link of all(document, ".map a", HTMLAnchorElement)) {
  link.addEventListener("click", () => openFinding(link.hash));
}
if (location.hash) openFinding(location.hash);
