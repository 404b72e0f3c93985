// Draws the server's HTML, turns presses into numbered actions, and follows links. See component.py.
const problem = (text) => `<div class="toast problem" role="alert"><span>${text}</span>
  <button class="quiet" data-action='["dismiss"]'>Close</button></div>`;
const LOST = problem("The app was restarted or switched, so your last click was not saved.");
const LATE = problem("The app is not answering, so your last click is not saved yet.");
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const listen = (types, handler) => types.split(" ").forEach((type) => addEventListener(type, handler, true));

export default function ({ data, parentElement, setStateValue }) {
  const root = parentElement.querySelector("div");
  const run = () => update(root, data, setStateValue);
  if (postponed) postponed.set(root, run);
  else run();
}

function update(root, data, setStateValue) {
  const unanswered = (root.waiting ?? []).filter(([number]) => number > data.handled);
  const same = root.epoch === data.epoch;
  root.lost ||= !same && unanswered.some(([, name]) => name !== "look");
  root.waiting = same ? unanswered : [];
  root.epoch = data.epoch;
  root.ariaBusy = root.waiting.length > 0;
  if (!root.waiting.length) clearTimeout(root.late);

  const { frame, ...regions } = data.regions;
  const earlierBox = root.querySelector(".search");
  if (root.lost) regions.toast = LOST;
  draw(root, frame);
  const region = (name) => root.querySelector(`[data-region="${name}"]`);
  for (const [name, html] of Object.entries(regions)) draw(region(name), html);
  if (location.pathname !== path) arrive();
  restorePlace();
  if (!data.epoch) return;

  // The view is the search's text and the lists' lengths. The browser's history keeps it.
  const box = root.querySelector(".search");
  const moved = root.address !== data.address || root.visit !== visit;
  if (moved) {
    const kept = history.state?.address === data.address;
    Object.assign(root, { address: data.address, visit, view: kept ? history.state.view : {}, entered: false });
    clearTimeout(root.typing);
  }
  if (box && (moved || box !== earlierBox)) box.value = root.view.search ?? "";

  function show(changes) {
    if (changes) {
      root.view = { ...root.view, ...changes };
      remember({ address: root.address, view: root.view });
    }
    if (JSON.stringify(root.view) !== JSON.stringify(data.view)) {
      setStateValue("view", { address: root.address, view: root.view });
    } else if (root.entered) {
      root.entered = false; // only now are the results those of the text in the box
      root.querySelector(".found a:not(.near)")?.click();
    }
  }
  show();

  if (root.leave && !root.waiting.length) {
    if (!root.querySelector(".toast.problem")) setTimeout(root.leave);
    root.leave = null;
  }
  if (root.returning && !root.waiting.length) {
    const { name, item } = root.acted ?? {};
    const within = region(name) ?? root;
    const holds = (one) => one.dataset.item === item;
    rest(all("[data-item]", within).find(holds) ?? all("[data-item]", root).find(holds) ?? within);
    root.returning = false;
  }

  function send(...action) {
    const last = root.waiting.at(-1)?.[0] ?? data.handled;
    root.waiting = [...root.waiting, [Math.max(Date.now(), last + 1), ...action]];
    root.ariaBusy = true;
    if (action[0] !== "look") {
      root.lost = false;
      clearTimeout(root.late);
      if (action[0] !== "dismiss") root.late = setTimeout(() => draw(region("toast"), LATE), 4000);
    }
    setStateValue("actions", { epoch: root.epoch, list: root.waiting });
  }

  root.onclick = ({ target, detail }) => {
    const button = target.closest("button");
    // The second half of a double click would land on whatever took the first one's place.
    if (!button || detail > 1) return;
    const { more, view, action } = button.dataset;
    if (view) return show(JSON.parse(view));
    if (more) return show({ [more]: 2 * (root.view[more] ?? 1) });
    const name = button.closest("[data-region]")?.dataset.region;
    if (name === "toast") root.returning = true;
    else root.acted = { name, item: button.closest("[data-item]")?.dataset.item };
    if (action) return send(...JSON.parse(action));
    const { for: item, token = null } = button.closest("[data-for]").dataset;
    const slider = button.parentNode.querySelector("input");
    send("mark", item, token, button.name || Number((slider ?? button).value));
  };

  root.oninput = ({ target }) => {
    if (target.type === "range") return void (target.nextSibling.value = target.value);
    clearTimeout(root.typing);
    root.entered = false;
    root.typing = setTimeout(() => root.show({ search: target.value }), 200);
    target.nextSibling.scrollLeft = 0;
  };
  root.show = show;

  root.onkeydown = (event) => {
    const { target, key, repeat } = event;
    if (repeat && target.matches("button") && (key === "Enter" || key === " ")) event.preventDefault();
    if (key === "Enter" && target === box && box.value.trim() && !event.isComposing) {
      clearTimeout(root.typing);
      root.entered = true;
      show({ search: box.value });
    }
    if (!target.matches(".stars button")) return;
    const next = { ArrowLeft: target.previousSibling, ArrowRight: target.nextSibling }[key];
    if (!next) return;
    target.parentNode.classList.add("choosing");
    next.focus();
  };

  window.onfocus = () => root.isConnected && send("look"); // other tabs' changes
}

// Keeps the keyboard's place and each strip's, and marks the items that are new.
function draw(region, html) {
  if (region.drawn === html) return;
  const focused = region.contains(document.activeElement) && document.activeElement;
  const before = all("[data-item]", region);
  const ids = before.map((one) => one.dataset.item);
  const place = before.findIndex((one) => one.contains(focused || null));
  const control = place < 0 ? -1 : all("button, input", before[place]).indexOf(focused);
  const scrolled = all(".cards, .brief", region).map((list) => list.scrolledTo);

  region.innerHTML = region.drawn = html;
  for (const stars of all(".stars", region)) fill(stars);
  all(".cards, .brief", region).forEach((list, at) => {
    list.onscroll = () => (list.scrolledTo = [list.scrollLeft, list.scrollTop]);
    if (scrolled[at]) list.scrollTo(...scrolled[at]);
  });
  const after = all("[data-item]", region);
  for (const one of after) one.classList.toggle("fresh", ids.length > 0 && !ids.includes(one.dataset.item));
  if (region.dataset.region === "toast") toastIsNext = !!region.querySelector("a, .undo, .problem");
  if (!focused) return;

  // Where another item has taken the place, no control has the focus: Enter must not rate it.
  const kept = after.find((one) => one.dataset.item === ids[place]);
  const again = place < 0 ? all("a, .more, [data-view]", region).find((one) => alike(one, focused)) : kept && all("button, input", kept)[control];
  if (focused.dataset.more && after[before.length]) rest(after[before.length]); // a longer list goes on from there
  else if (again) again.focus({ preventScroll: true });
  else rest(kept ?? after[place] ?? region);
}

// A link that changes the address is the same link once its change has been made.
const edited = (link) => link.dataset.edit?.replace(/\w+]$/, "");
const alike = (a, b) => (edited(b) ? edited(a) === edited(b) : a.href === b.href && a.textContent === b.textContent);

// Puts the keyboard on something that is no control.
function rest(element) {
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

// A button for each half star. Tab stops at the saved rating, or else in the middle.
function fill(stars) {
  const [low, high, saved] = stars.dataset.stars.split(" ").map(Number);
  stars.innerHTML = Array.from({ length: 2 * high }, (_, at) => {
    const half = (at + 1) / 2, value = Math.max(half, low);
    const stop = half === (Math.round(2 * saved) / 2 || Math.ceil(high / 2));
    return `<button value="${value}" aria-label="${value} star${value === 1 ? "" : "s"}"
      aria-pressed="${stop && saved > 0}"
      tabindex="${stop ? 0 : -1}" class="${half <= saved + 0.25 ? "on" : ""}"></button>`;
  }).join("");
}

// A picture that is missing leaves a gap, and no broken icon.
listen("error", ({ target }) => target.matches?.(".picture") && (target.style.visibility = "hidden"));

// A press is a click only if its button is still there when it ends, so drawing waits for that.
let postponed = null, release;
listen("pointerdown keydown", ({ button, key, target }) => {
  if (button !== 0 && !(key === " " && target.matches("button"))) return;
  clearTimeout(release);
  postponed ??= new Map();
});
listen("click pointerup pointercancel keyup dragend contextmenu", ({ type, key }) => {
  if (!postponed || (key && key !== " ")) return;
  clearTimeout(release);
  release = setTimeout(() => {
    const runs = [...postponed.values()];
    postponed = null;
    for (const run of runs) run();
  }, type === "click" ? 0 : 300); // on a touch screen, the click comes some time after
});

// After a change, Tab visits its toast and then goes on from where it was. Ctrl+Z presses Undo.
let toastIsNext = false, beforeToast;
listen("pointerdown input", () => (toastIsNext = false));
listen("keydown", (event) => {
  const { key, target, shiftKey } = event;
  const stops = all(".toast :is(a, button):not([tabindex])").filter((one) => one.checkVisibility({ visibilityProperty: true }));
  if (key === "z" && (event.ctrlKey || event.metaKey) && !target.matches("input:not([type=range]), textarea")) {
    event.preventDefault(); // or the browser also undoes the last typing in the search box
    stops.find((one) => one.matches(".undo"))?.click();
  }
  if (key === "Escape" && stops.includes(target)) document.querySelector(".toast > :last-child").click();
  if (key !== "Tab") return;
  if (toastIsNext && !shiftKey && stops.length && !stops.includes(target)) {
    event.preventDefault();
    beforeToast = target;
    stops[0].focus();
  } else if (target === stops.at(shiftKey ? 0 : -1) && beforeToast?.isConnected) {
    if (shiftKey) event.preventDefault();
    beforeToast.focus({ preventScroll: true });
    beforeToast = null;
  }
  toastIsNext = false;
});

// Streamlit puts an open popover at the end of the page, so Tab is led into it, and back to its button.
listen("keydown", (event) => {
  const opener = event.key === "Tab" && document.querySelector("[data-testid=stPopoverButton][aria-expanded=true]");
  if (!opener) return;
  const inside = all("[data-testid=stPopoverBody] :is(button, input, [tabindex]):not(:disabled)");
  const stops = inside.filter((one) => one.tabIndex >= 0 && one.checkVisibility());
  if (event.shiftKey) stops.reverse();
  const next = event.target === opener ? stops[0] : event.target === stops.at(-1) && opener;
  if (!next) return;
  event.preventDefault();
  next.focus();
  if (next === opener) opener.click(); // or it would cover the controls that come next
});

// Streamlit removes or disables its own buttons as it pleases. Until the person's next move, the
// keyboard then goes to the popover's button, to the part of the page that held it, or to the start.
let keeping;
listen("pointerdown keydown", () => clearInterval(keeping));
listen("click change", ({ target }) => {
  if (!target.closest?.("[data-testid^=stBaseButton], [type=file]")) return;
  const openers = () => all("[data-testid=stPopoverButton]");
  const opener = target.closest("[data-testid=stPopoverBody]") && openers().find((one) => one.ariaExpanded === "true");
  const name = opener?.firstChild.firstChild.textContent, holders = [];
  for (let one = target; one; one = one.parentElement) holders.push(...[...one.classList].filter((x) => x.startsWith("st-key-")));
  clearInterval(keeping);
  keeping = setInterval(() => {
    const focused = document.activeElement;
    if (focused !== document.body && !focused.disabled) return;
    const button = name && openers().find((one) => one.textContent.startsWith(name));
    if (button) button.focus({ preventScroll: true });
    else rest([...holders, "start"].map((key) => document.getElementsByClassName(key)[0]).find(Boolean) ?? main());
  }, 100);
});

// A page arrives in pieces, so its place is restored after each, until the person moves.
const main = () => document.querySelector("[data-testid=stMain]");
const linksTo = (href) => all("a", main()).filter((link) => link.href === href);
const remember = (state) => history.replaceState({ ...history.state, ...state }, "");
const growth = new ResizeObserver(() => restorePlace());
let place = null, path, visit = 0;

function arrive() {
  place = history.state?.place ?? { top: 0 };
  path = location.pathname;
  visit += 1;
  growth.disconnect();
  growth.observe(document.querySelector("[data-testid=stMainBlockContainer]"));
  restorePlace();
}

function restorePlace() {
  if (!place) return;
  main().scrollTop = place.top;
  const link = place.href && linksTo(place.href)[place.nth];
  if (!link) return;
  link.scrollIntoView({ block: "nearest", inline: "nearest" });
  main().scrollTop += link.getBoundingClientRect().top - place.y;
  link.focus({ preventScroll: true });
}

listen("popstate", arrive);
listen("wheel pointerdown keydown click", () => (place = null));
listen("scroll", ({ target }) => {
  if (target === main() && target.scrollTop > 0 && !place?.top && !place?.href) place = null;
});
listen("scrollend", ({ target }) => place || target !== main() || remember({ place: { top: target.scrollTop } }));

// Streamlit follows the browser's history, so a link within the app needs no reload.
document.addEventListener("click", (event) => {
  const cookie = event.target.closest("[data-cookie]")?.dataset.cookie;
  if (cookie) {
    document.cookie = cookie;
    return location.reload(); // a page's security policy is fixed when it loads
  }
  const link = event.target.closest("a[href]:not([target], [download])");
  if (link?.origin !== location.origin || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (event.detail > 1) return; // as for a button
  if (link.dataset.edit) return whenSaved(() => edit(JSON.parse(link.dataset.edit), new URL(link.href).searchParams.get("data")));
  const { href } = link;
  const here = { top: main().scrollTop, href, nth: linksTo(href).indexOf(link), y: link.getBoundingClientRect().top };
  whenSaved(() => follow(href, here));
});

// Streamlit would drop a click that is still in its queue, so the next page waits until it is saved.
function whenSaved(go) {
  const saving = all("[aria-busy=true]").find((root) => root.waiting?.some(([, name]) => name !== "look"));
  if (!saving) return go();
  const earlier = saving.leave;
  saving.leave = () => (earlier?.(), go());
}

// Changes one value of the address as it is now. The page and the keyboard stay where they are.
function edit([name, value, on], data) {
  const url = new URL(location), values = url.searchParams.getAll(name).filter((one) => one !== value);
  url.searchParams.delete(name);
  for (const one of on ? [...values, value] : values) url.searchParams.append(name, one);
  if (data) url.searchParams.set("data", data);
  history.pushState({ place: { top: main().scrollTop } }, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}

function follow(href, place) {
  if (href === location.href) {
    history.replaceState({}, "");
  } else {
    remember({ place });
    history.pushState({}, "", href);
  }
  document.querySelector(".start")?.focus({ preventScroll: true });
  dispatchEvent(new PopStateEvent("popstate"));
}
