// Draws the server's HTML, turns presses into numbered actions, and follows links. See board.py.
const LOST = `<div class="toast problem" role="alert"><span>The app was restarted or switched, so your
  last click was not saved.</span><button class="quiet" data-action='["dismiss"]'>Close</button></div>`;

export default function ({ data, parentElement, setStateValue }) {
  const root = parentElement.querySelector("div");
  const unanswered = (root.waiting ?? []).filter(([number]) => number > data.handled);
  const same = root.epoch === data.epoch;
  root.lost ||= !same && unanswered.some(([, name]) => name !== "look");
  root.waiting = same ? unanswered : [];
  root.epoch = data.epoch;
  root.ariaBusy = root.waiting.length > 0;

  const { frame, ...regions } = data.regions;
  if (root.lost) regions.toast = LOST;
  draw(root, frame);
  for (const [name, html] of Object.entries(regions)) {
    draw(root.querySelector(`[data-region="${name}"]`), html);
  }

  function send(...action) {
    const last = root.waiting.at(-1)?.[0] ?? data.handled;
    root.waiting = [...root.waiting, [Math.max(Date.now(), last + 1), ...action]];
    root.ariaBusy = true;
    root.lost &&= action[0] === "look";
    setStateValue("actions", { epoch: root.epoch, list: root.waiting });
  }

  root.onclick = ({ target, detail }) => {
    const box = root.querySelector(".search");
    if (box?.value && target.closest("a")?.pathname === location.pathname) {
      clearTimeout(root.typing);
      setStateValue("search", (box.value = ""));
    }
    const button = target.closest("button");
    // The second half of a double click would land on whatever took the first one's place.
    if (!button || detail > 1) return;
    const { for: item, token } = button.closest("[data-token]")?.dataset ?? {};
    if (button.dataset.action) return send(...JSON.parse(button.dataset.action));
    if (button.name) return send("mark", item, token, button.name);
    send("mark", item, token, Number((button.parentNode.querySelector("input") ?? button).value));
  };

  root.oninput = ({ target }) => {
    if (target.type === "range") return void (target.nextSibling.value = target.value);
    clearTimeout(root.typing);
    root.typing = setTimeout(() => setStateValue("search", target.value), 200);
    target.nextSibling.scrollLeft = 0;
  };

  root.onkeydown = (event) => {
    const { target, key, repeat } = event;
    if (repeat && target.matches("button") && (key === "Enter" || key === " ")) event.preventDefault();
    if (key === "Enter" && target.matches(".search")) root.querySelector(".found a")?.click();
    if (!target.matches(".stars button")) return;
    const next = { ArrowLeft: target.previousSibling, ArrowRight: target.nextSibling }[key];
    if (!next) return;
    target.parentNode.classList.add("choosing");
    next.focus();
  };

  if (data.epoch) window.onfocus = () => root.isConnected && send("look"); // other tabs' changes
}

// Streamlit follows the browser's history, so a link within the app needs no reload.
document.onclick = (event) => {
  const link = event.target.closest("a[href]:not([target], [download])");
  if (link?.origin !== location.origin || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.href !== location.href) history.pushState({}, "", link.href);
  dispatchEvent(new PopStateEvent("popstate"));
  document.querySelector("[data-testid=stMain]").scrollTo(0, 0);
};

// Keeps the keyboard's place and each strip's, and marks the items that are new.
function draw(region, html) {
  if (region.drawn === html) return;
  const all = (selector, within = region) => [...within.querySelectorAll(selector)];
  const before = all("[data-item]");
  const ids = before.map((one) => one.dataset.item);
  const place = before.findIndex((one) => one.contains(document.activeElement));
  const control = place < 0 ? -1 : all("button, input", before[place]).indexOf(document.activeElement);
  const scrolled = all(".cards, .brief").map((list) => list.scrolledTo);

  region.innerHTML = region.drawn = html;
  for (const stars of all(".stars")) fill(stars);
  all(".cards, .brief").forEach((list, at) => {
    list.onscroll = () => (list.scrolledTo = [list.scrollLeft, list.scrollTop]);
    if (scrolled[at]) list.scrollTo(...scrolled[at]);
  });
  for (const link of all(".followed a")) link.click();
  const after = all("[data-item]");
  for (const one of after) one.classList.toggle("fresh", ids.length > 0 && !ids.includes(one.dataset.item));

  const kept = after.find((one) => one.dataset.item === ids[place]);
  const holder = kept ?? after[place];
  if (!holder) return;
  // Where another item has taken the place, no control has the focus: Enter must not rate it.
  holder.tabIndex = -1;
  ((kept && all("button, input", kept)[control]) ?? holder).focus({ preventScroll: true });
}

// A button for each half star. Tab stops at the saved rating, or else in the middle.
function fill(stars) {
  const [low, high, saved] = stars.dataset.stars.split(" ").map(Number);
  stars.innerHTML = Array.from({ length: 2 * high }, (_, at) => {
    const half = (at + 1) / 2, value = Math.max(half, low);
    const stop = half === (Math.round(2 * saved) / 2 || Math.ceil(high / 2));
    return `<button value="${value}" aria-label="${value} stars" aria-pressed="${stop && saved > 0}"
      tabindex="${stop ? 0 : -1}" class="${half <= saved + 0.25 ? "on" : ""}"></button>`;
  }).join("");
}
