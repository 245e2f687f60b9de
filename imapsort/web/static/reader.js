// The reading pane.

import { accountUrl, fetchFragment } from "./requests.js";
import { showWarning } from "./toasts.js";

// Moving quickly through the list should not download each message on the way.
const CONTENT_DELAY_MS = 60;

export const reader = document.getElementById("reader");

let controller = new AbortController();

export const isReaderOpen = () => !reader.hidden;

export async function openReader(id) {
  const signal = abortLoading();
  reader.hidden = false;
  reader.inert = true; // Its buttons belong to the previous message until this one has loaded.
  try {
    reader.replaceChildren(await fetchFragment(`${accountUrl}message/${id}`, signal));
  } catch (error) {
    if (signal.aborted) return;
    closeReader();
    return showWarning(error.message);
  }
  reader.inert = false;
  reader.dataset.id = id;
  reader.scrollTop = 0;
  if (getComputedStyle(reader).position === "fixed") reader.focus(); // On a narrow screen it covers the list.

  const content = reader.querySelector(".content");
  const details = reader.querySelector("details");
  const loadWeights = () => loadInto(details.querySelector(".weights-content"), details.dataset.url, signal);
  details.addEventListener("toggle", loadWeights, { once: true });
  await new Promise((resolve) => setTimeout(resolve, CONTENT_DELAY_MS));
  await loadInto(content, content.dataset.url, signal);
  content.ariaBusy = null;
}

export function closeReader() {
  abortLoading();
  reader.hidden = true;
  reader.replaceChildren();
  delete reader.dataset.id;
}

function abortLoading() {
  controller.abort();
  controller = new AbortController();
  return controller.signal;
}

async function loadInto(element, url, signal) {
  try {
    element.replaceChildren(await fetchFragment(url, signal));
  } catch (error) {
    if (!signal.aborted) element.textContent = error.message;
  }
}
