// Answers wait here, in the browser's storage, until the server says that it has committed them.

const RETRY_MS = 2000;
const TIMEOUT_MS = 20000;

// Storage can be full or switched off. Answers then last as long as the page, which warns before it closes.
export function stored(action) {
  try {
    return action(localStorage);
  } catch {
    return null;
  }
}

export class Outbox {
  constructor({ url, rater, onReply, onProblem }) {
    Object.assign(this, { url, rater, onReply, onProblem });
    // An entry for each answer, so that two tabs cannot overwrite each other's.
    this.prefix = `answer ${rater} `;
    const names = stored((storage) => Object.keys(storage).filter((name) => name.startsWith(this.prefix))) ?? [];
    this.waiting = names.map((name) => JSON.parse(localStorage.getItem(name))).sort((a, b) => a.at - b.at);
    this.sent = 0;
    addEventListener("online", () => this.flush());
    addEventListener("beforeunload", (event) => {
      const onlyHere = this.waiting.some((answer) => !stored((storage) => storage.getItem(this.prefix + answer.key)));
      if (onlyHere || (this.waiting.length && this.problem === "offline")) event.preventDefault();
    });
  }

  add(answer) {
    const bytes = crypto.getRandomValues(new Uint8Array(16)); // randomUUID needs HTTPS
    const key = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
    const entry = { ...answer, key, at: Date.now() };
    stored((storage) => storage.setItem(this.prefix + key, JSON.stringify(entry)));
    this.waiting.push(entry);
    this.flush();
  }

  // Sends the answers one at a time and in order. With none waiting, it only asks for items.
  async flush() {
    if (this.busy) return;
    this.busy = true;
    clearTimeout(this.timer);
    let through;
    do through = await this.send(this.waiting[0]);
    while (through && this.waiting.length);
    this.busy = false;
    if (!through) this.timer = setTimeout(() => this.flush(), RETRY_MS);
  }

  async send(answer) {
    let response, body;
    try {
      response = await fetch(this.url, {
        method: "POST",
        headers: { "Content-Type": "application/json", "X-CSRFToken": csrfToken() },
        body: JSON.stringify({ rater: this.rater, answer, count: !answer || this.sent % 10 === 9 }),
        keepalive: true,
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      body = response.ok ? await response.json() : await response.text();
    } catch {
      return this.report("offline");
    }
    if (response.status === 400 && answer && response.headers.get("Content-Type").startsWith("text/plain")) {
      this.waiting.shift(); // it stays in storage, but must not hold up those behind it
      this.report("refused", `An answer was not accepted: ${body} Please reload the page.`);
      return true;
    }
    // Only our own reply counts as a receipt: a Wi-Fi sign-in page answers 200 too.
    if (!response.ok || !Array.isArray(body?.items)) {
      return this.report([401, 403, 404].includes(response.status) ? "signed-out" : "offline");
    }
    if (answer) {
      this.waiting.shift();
      this.sent += 1;
      stored((storage) => storage.removeItem(this.prefix + answer.key));
    }
    if (this.problem !== "refused") this.report(null);
    this.onReply(body);
    return true;
  }

  report(problem, message) {
    this.problem = problem;
    this.onProblem(problem, message);
    return false;
  }
}

// Signing in again, in any tab, changes the cookie.
function csrfToken() {
  return document.cookie.match(/(?:^|; )csrftoken=([^;]+)/)?.[1] ?? document.querySelector("[name=csrfmiddlewaretoken]").value;
}
