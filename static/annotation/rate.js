// The rating page. It always holds the next item, so a submit shows it at once and the answer is sent behind it.

import { Outbox, stored } from "./outbox.js";
import { Screen, preload } from "./screen.js";

const POLL_MS = 5000;
const $ = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const config = JSON.parse($("#config").textContent);
const draftName = `draft ${config.rater}`;

let queue = []; // items still to answer; the first is on screen unless the previous answer is being corrected
let previous = null; // { item, answer }
let correcting = false;
let shown = null;
let shownAt = 0;
let draft = stored((storage) => JSON.parse(storage.getItem(draftName))); // { id, answer } not yet submitted
let { state, done, completion, left = 0 } = config.reply;
let poll;

const screens = new Map(all(".screen").map((form) => [Number(form.dataset.stage), new Screen(form, keepDraft)]));
const screen = () => shown && screens.get(shown.stage);
const outbox = config.syncUrl && new Outbox({ url: config.syncUrl, rater: config.rater, onReply, onProblem });
const unsent = () => outbox?.waiting ?? [];

function onReply(reply) {
  const answered = new Set(unsent().map((answer) => answer.item));
  const held = reply.items.filter((item) => !answered.has(item.id));
  // What is on screen stays there even if its lease has gone: the server keeps a late answer too.
  const staying = ["closed", "excluded"].includes(reply.state) ? [] : queue.slice(0, 1);
  const has = (items, item) => items.some(({ id }) => id === item.id);
  queue = [...queue.filter((item) => has([...staying, ...held], item)), ...held.filter((item) => !has(queue, item))];
  queue.forEach(preload);
  ({ state, completion } = reply);
  if (!answered.size) done = reply.done;
  left = Math.max(reply.items.length ? (reply.left ?? left) : 0, queue.length);
  render();
}

function onProblem(problem, message) {
  for (const notice of all("[data-problem]")) notice.hidden = notice.dataset.problem !== problem;
  if (message) $("[data-problem=refused]").textContent = message;
}

function render() {
  const item = correcting ? previous.item : queue[0];
  if (item !== shown) {
    if (screen()) screen().form.hidden = item?.stage !== shown.stage;
    countTime();
    shown = item;
    const answer = correcting ? previous.answer : draft && draft.id === item?.id ? draft.answer : {};
    screen()?.show(item, answer, { correcting, canGoBack: Boolean(previous) });
  }
  $("#rest").hidden = Boolean(item);
  $("#rest .back").hidden = !previous || ["closed", "excluded", "unqualified"].includes(state);
  const resting = unsent().length || state === "open" ? "loading" : completion ? "completed" : state;
  if (resting === "completed") showCompletion();
  for (const message of all("[data-state]")) message.hidden = message.dataset.state !== resting;

  $("#count").textContent = left ? `${done} of up to ${done + left}` : `${done} done`;
  $("#bar").value = done / (done + left || 1);
  $("#saving").textContent = unsent().length ? "Saving…" : previous && outbox ? "Saved" : "";
  clearTimeout(poll);
  if (!item && outbox && ["open", "waiting", "more", "paused"].includes(state)) {
    poll = setTimeout(() => outbox.flush(), POLL_MS);
  }
}

function showCompletion() {
  $("#more").hidden = !["more", "waiting"].includes(state);
  $("#code").hidden = !completion.code;
  $("#code strong").textContent = completion.code;
  $("#return").hidden = !completion.url;
  $("#return a").href = completion.url;
}

// An item's time adds up over all its showings, so a correction includes the first look.
function countTime() {
  const now = performance.now();
  if (shown) shown.milliseconds = (shown.milliseconds ?? 0) + Math.round(now - shownAt);
  shownAt = now;
}

function keepDraft() {
  if (correcting) return;
  draft = { id: shown.id, answer: screen().answer };
  if (outbox) stored((storage) => storage.setItem(draftName, JSON.stringify(draft)));
}

function submit(flag = "") {
  if (!shown) return;
  if (!flag && !screen().isComplete()) return;
  if (!flag && shown.image && !shown.image.naturalWidth) return screen().remark("Wait for the photograph.");
  if (!flag && shown.lesson && !screen().teaching) return screen().teach(shown.lesson);

  const answer = flag ? {} : screen().answer;
  countTime();
  outbox?.add({ item: shown.id, ...answer, flag, milliseconds: shown.milliseconds });
  if (!correcting) {
    queue.shift();
    done += 1;
    left = Math.max(left - 1, queue.length);
    draft = null;
    stored((storage) => storage.removeItem(draftName));
  }
  previous = shown.lesson ? null : { item: shown, answer };
  correcting = false;
  if (document.activeElement.closest(".screen")) document.activeElement.blur();
  render();
}

function toggleCorrecting() {
  if (!previous) return;
  correcting = !correcting;
  document.activeElement.blur();
  render();
}

function zoom() {
  if (!shown?.picture) return;
  $("#zoom img").src = shown.picture;
  $("#zoom").showModal();
}

function askToFlag() {
  if (!shown) return;
  $("#reason").value = "";
  $("#flag").showModal();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  if ($("dialog[open]")) return key === "z" && $("#zoom").close();
  if (event.target.matches("textarea") && (key !== "enter" || event.isComposing)) return;
  // By position too, because a French keyboard's digits need Shift.
  const digit = /^\d$/.test(key) ? key : event.code.match(/^Digit(\d)$/)?.[1];
  const onControl = event.target.closest("button, a");
  const action = digit
    ? () => screen()?.press(Number(digit) || 10)
    : {
        enter: !onControl && (() => submit()),
        backspace: () => screen()?.erase() || correcting || toggleCorrecting(),
        escape: () => correcting && toggleCorrecting(),
        arrowup: !event.target.closest("input, .text") && (() => screen()?.moveTo(screen().current - 1, true)),
        arrowdown: !event.target.closest("input, .text") && (() => screen()?.moveTo(screen().current + 1, true)),
        z: zoom,
        f: askToFlag,
      }[key];
  if (!action) return;
  event.preventDefault();
  if (digit) onControl?.blur(); // so that the Enter which follows submits
  if (!event.repeat) action(); // a key held down must not answer item after item
}

document.addEventListener("keydown", onKey);
for (const { form } of screens.values()) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
}
for (const [selector, action] of [[".back", toggleCorrecting], [".flag", askToFlag], [".picture", zoom]]) {
  for (const button of all(selector)) button.addEventListener("click", action);
}
for (const button of all("[data-open]")) button.addEventListener("click", () => $(`#${button.dataset.open}`).showModal());
// Closing a dialog returns the focus to its button, where Enter would open it again.
for (const dialog of all("dialog")) {
  dialog.addEventListener("close", () => {
    if ($("dialog[open]")) return;
    document.activeElement.blur();
    screen()?.writing?.focus();
  });
}
$("#zoom").addEventListener("click", () => $("#zoom").close());
$("#flag form").addEventListener("submit", (event) => {
  if (event.submitter.value) submit($("#reason").value.trim() || "No reason given");
});

// An item that was half answered when the page was left comes first.
config.reply.items.sort((a, b) => (b.id === draft?.id) - (a.id === draft?.id));
onReply(config.reply);
if (unsent().length) outbox.flush();
