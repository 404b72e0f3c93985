// Draws the server's HTML, and turns presses into numbered actions. See board.py.
export default function ({ data, parentElement, setStateValue }) {
  const root = parentElement.querySelector("div");
  root.waiting = (root.waiting ?? []).filter(([number]) => number > data.handled);
  root.ariaBusy = root.waiting.length > 0;

  draw(root, data.frame);
  for (const [name, html] of Object.entries(data.regions)) {
    draw(root.querySelector(`[data-region="${name}"]`), html);
  }

  function send(...action) {
    const last = root.waiting.at(-1)?.[0] ?? data.handled;
    root.waiting = [...root.waiting, [Math.max(Date.now(), last + 1), ...action]];
    root.ariaBusy = true;
    setStateValue("actions", root.waiting);
  }

  root.onclick = ({ target, detail }) => {
    // The second half of a double click would land on whatever took the first one's place.
    if (!target.matches("button") || detail > 1) return;
    const rater = target.closest("[data-rates]");
    if (!rater) return send(...JSON.parse(target.dataset.action));
    send("rate", rater.dataset.rates, Number((rater.querySelector("input") ?? target).value));
  };

  root.oninput = ({ target }) => {
    if (target.type === "range") return void (target.nextSibling.value = target.value);
    clearTimeout(root.typing);
    root.typing = setTimeout(() => setStateValue("search", target.value), 200);
  };

  root.onkeydown = ({ target, key }) => {
    if (!target.matches(".stars button")) return;
    ({ ArrowLeft: target.previousSibling, ArrowRight: target.nextSibling })[key]?.focus();
  };
}

// Keeps the keyboard's place, and marks the items that are new.
function draw(region, html) {
  if (region.drawn === html) return;
  const all = (selector) => [...region.querySelectorAll(selector)];
  const focused = all("button").indexOf(region.querySelector("button:focus-visible"));
  const before = new Set(all("[data-item]").map((item) => item.dataset.item));
  region.innerHTML = region.drawn = html;
  for (const item of all("[data-item]")) {
    item.classList.toggle("fresh", before.size > 0 && !before.has(item.dataset.item));
  }
  all("button")[focused]?.focus({ preventScroll: true });
}
