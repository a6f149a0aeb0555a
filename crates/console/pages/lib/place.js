// Where the reader is on each page of the history, so that Back and live updates leave them there.

/**
 * @typedef {object} Place
 * @property {Set<string>} open The names of the open disclosures.
 * @property {Map<string, number>} lengths How many items of each list are shown.
 * @property {{page: number, boxes: Map<string | null, number>}} [scroll] Set once the page has been left.
 * @property {{href: string, top: number}} [link] The link by which it was left.
 */

const READERS_MOVES = ["wheel", "touchstart", "pointerdown", "keydown", "popstate"];

/** @type {Map<number, Place>} */
const places = new Map();

/** @returns {Place} That of the history's current entry. */
function lookUp() {
  const key = history.state?.place ?? Math.random();
  history.replaceState({ place: key }, "");
  const found = places.get(key) ?? { open: new Set(), lengths: new Map() };
  places.set(key, found);
  return found;
}

// The browser would scroll before the page has loaded its content.
history.scrollRestoration = "manual";
export let place = lookUp();

const scrollingBoxes = () => [...document.querySelectorAll(".scroller")];

/** Call it once the address has changed, while the old page is still shown. */
export function changePlace() {
  const focused = document.activeElement;
  const scrolled = scrollingBoxes().filter((box) => box.scrollTop > 0);
  place.scroll = { page: scrollY, boxes: new Map(scrolled.map((box) => [box.ariaLabel, box.scrollTop])) };
  const isContent = focused instanceof HTMLAnchorElement && focused.closest("main");
  place.link = isContent ? { href: focused.href, top: focused.getBoundingClientRect().top } : undefined;
  place = lookUp();
}

/**
 * Rows may have been added above the link, so it says better than an offset where the page was.
 * @param {NonNullable<Place["link"]>} link
 */
function returnToLink({ href, top }) {
  /** @param {Element} anchor */
  const distance = (anchor) => anchor.getBoundingClientRect().top - top;
  const anchors = [...document.links].filter((anchor) => anchor.href === href);
  const [nearest] = anchors.sort((one, other) => Math.abs(distance(one)) - Math.abs(distance(other)));
  if (!nearest) return;
  scrollBy(0, distance(nearest));
  nearest.focus({ preventScroll: true });
}

/** Scrolls a page that is visited again as its parts load, until the reader moves or it has had time to settle. */
export function restorePlace() {
  const { scroll, link } = place;
  if (!scroll) return;
  const observer = new MutationObserver(() => {
    scrollTo(0, scroll.page);
    for (const box of scrollingBoxes()) box.scrollTop = scroll.boxes.get(box.ariaLabel) ?? box.scrollTop;
    if (link) returnToLink(link);
    clearTimeout(settling);
    if (!document.querySelector(".loading")) settling = setTimeout(stop, 300);
  });
  const listening = new AbortController();
  let settling = 0;
  function stop() {
    observer.disconnect();
    listening.abort();
  }
  observer.observe(document.body, { childList: true, subtree: true });
  for (const move of READERS_MOVES) addEventListener(move, stop, { signal: listening.signal, capture: true });
}

/**
 * Has a disclosure open if the reader left one of this name open, on an earlier visit or before it was drawn again.
 * @param {HTMLDetailsElement} details
 * @param {string} name
 */
export function keptOpen(details, name) {
  details.open = place.open.has(name);
  details.addEventListener("toggle", () => (details.open ? place.open.add(name) : place.open.delete(name)));
  return details;
}
