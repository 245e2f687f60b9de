// Updates the elements marked with data-refresh, such as counts and banners, without a page load.

import { fetchFragment } from "./requests.js";

let controller = new AbortController();

export async function refreshRegions() {
  controller.abort();
  controller = new AbortController();
  const filter = new URLSearchParams(new FormData(document.querySelector("form[data-filter]") ?? undefined));
  // The regions are only informative, and the action has already reported any failure of the server.
  const page = await fetchFragment(`${location.pathname}?${filter}`, controller.signal).catch(() => null);
  for (const region of document.querySelectorAll("[data-refresh]")) {
    const replacement = page?.getElementById(region.id);
    if (replacement && replacement.innerHTML !== region.innerHTML) replaceRegion(region, replacement);
  }
}

/** Keep the focus on the button at the same index, so that keyboard users do not restart from the top. */
function replaceRegion(region, replacement) {
  const focusedIndex = [...region.querySelectorAll("button")].indexOf(document.activeElement);
  region.replaceChildren(...replacement.childNodes);
  if (focusedIndex < 0) return;
  const buttons = region.querySelectorAll("button");
  region.tabIndex = -1;
  (buttons[focusedIndex] ?? region).focus({ preventScroll: true });
}
