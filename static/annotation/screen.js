// One stage's form: shows an item and collects its answers.

const LONG_TEXT = 220;

// Fetches and decodes an item's photograph ahead of time.
export function preload(item) {
  if (!item.picture || item.image) return;
  const image = (item.image = new Image());
  image.alt = "The photograph to judge";
  image.onerror = () => setTimeout(() => (image.src = item.picture), 2000);
  image.onload = () => image.decode().catch(() => {});
  image.src = item.picture;
}

export class Screen {
  constructor(form, onChange) {
    this.form = form;
    this.onChange = onChange;
    this.questions = [...form.querySelectorAll(".question")];
    this.questions.forEach((question, index) => {
      question.addEventListener("change", () => this.answered(index));
      question.addEventListener("focusin", () => this.moveTo(index));
    });
  }

  show(item, values, { correcting, canGoBack }) {
    const { form } = this;
    form.querySelector(".picture")?.replaceChildren(item.image);
    form.querySelectorAll(".text").forEach((box, index) => {
      box.lastElementChild.textContent = item.texts[index];
    });
    form.classList.toggle("long", item.texts.join("").length > LONG_TEXT);
    this.questions.forEach((_, index) => this.set(index, values[index]));
    this.moveTo(correcting ? 0 : Math.max(this.values.indexOf(null), 0));
    form.querySelector(".back").disabled = !canGoBack;
    form.querySelector(".back").textContent = correcting ? "Keep it" : "Previous";
    form.querySelector(".submit span").textContent = correcting ? "Save change" : "Submit";
    this.remark(correcting ? "Your previous answer" : "");
    form.hidden = false;
    requestAnimationFrame(() => {
      form.querySelectorAll(".text").forEach((box) => (box.scrollTop = 0));
      scrollTo(0, 0);
    });
  }

  get values() {
    return this.questions.map((question) => Number(question.querySelector(":checked")?.value) || null);
  }

  set(index, value) {
    const question = this.questions[index];
    for (const input of question.querySelectorAll("input")) input.checked = Number(input.value) === value;
    const description = question.querySelector(":checked ~ span")?.textContent;
    question.querySelector(".hint").textContent = description ? `${value}: ${description}` : "";
  }

  // A digit answers the current scale and moves on. On the last scale it stays, so that a slip can be retyped.
  press(value) {
    if (!this.questions[this.current].querySelector(`[value="${value}"]`)) return;
    this.set(this.current, value);
    this.answered(this.current);
  }

  answered(index) {
    this.set(index, this.values[index]);
    this.moveTo(index + 1);
    this.remark("");
    this.onChange();
  }

  // Takes back the latest answer on this screen, and says whether there was one.
  erase() {
    const index = this.values.findLastIndex((value, at) => value && at <= this.current);
    if (index < 0) return false;
    this.set(index, null);
    this.moveTo(index);
    this.onChange();
    return true;
  }

  moveTo(index) {
    this.current = Math.min(Math.max(index, 0), this.questions.length - 1);
    this.questions.forEach((question, at) => question.classList.toggle("current", at === this.current));
  }

  remark(text) {
    this.form.querySelector(".remark").textContent = text;
  }
}
