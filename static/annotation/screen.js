// One stage's form: shows an item and collects its answers.

const SHORT_TEXT = 120; // characters; anything longer moves under the photograph if it does not fit above the scales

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
    const indexOf = (event) => this.questions.indexOf(event.target.closest(".question"));
    form.addEventListener("change", (event) => indexOf(event) >= 0 && this.answered(indexOf(event)));
    form.addEventListener("focusin", (event) => indexOf(event) >= 0 && this.moveTo(indexOf(event)));
    this.writing = form.querySelector("textarea");
    this.writing?.addEventListener("input", onChange);
  }

  show(item, { values = [], text = "" }, { correcting, canGoBack }) {
    const { form } = this;
    form.querySelector(".picture")?.replaceChildren(item.image);
    form.querySelector(".groups")?.replaceChildren(...item.texts.map((_, index) => this.newGroup(index)));
    form.querySelectorAll(".text p").forEach((box, index) => (box.textContent = item.texts[index]));
    this.questions = [...form.querySelectorAll(".question")];
    this.questions.forEach((_, index) => this.set(index, values[index]));
    this.moveTo(correcting ? 0 : Math.max(this.values.indexOf(null), 0));
    this.teach(null);
    form.querySelector(".back").disabled = !canGoBack;
    form.querySelector(".back").textContent = correcting ? "Keep it" : "Previous";
    form.querySelector(".submit span").textContent = correcting ? "Save change" : item.lesson ? "Check" : "Submit";
    this.remark(correcting ? "Your previous answer" : item.lesson ? "Practice" : "");
    form.hidden = false;
    form.classList.remove("long");
    if (form.querySelector(".texts") && item.texts.join("").length > SHORT_TEXT) {
      form.classList.toggle("long", document.documentElement.scrollHeight > innerHeight);
    }
    if (this.writing) {
      this.writing.value = text;
      this.writing.focus({ preventScroll: true });
    }
    requestAnimationFrame(() => {
      form.querySelectorAll(".text").forEach((box) => (box.scrollTop = 0));
      scrollTo(0, 0);
    });
  }

  // One caption with its scales, where an image's captions share a screen.
  newGroup(index) {
    const group = this.form.querySelector("template").content.cloneNode(true);
    for (const input of group.querySelectorAll("input")) input.name += `-${index}`;
    return group;
  }

  // After a practice item, marks the acceptable answers and says why.
  teach(lesson) {
    const notice = this.form.querySelector(".lesson");
    this.teaching = Boolean(lesson);
    notice.hidden = !lesson;
    this.questions.forEach((question, index) => {
      question.disabled = this.teaching;
      for (const input of question.querySelectorAll("input")) {
        input.parentElement.classList.toggle("right", this.teaching && lesson.accepted[index].includes(Number(input.value)));
      }
    });
    if (!lesson) return;
    const misses = this.questions.flatMap((question, index) =>
      lesson.accepted[index].includes(this.values[index])
        ? []
        : `${question.querySelector("strong").textContent} – we would choose ${lesson.accepted[index].join(" or ")}.`,
    );
    notice.textContent = [misses.join(" ") || "That is just what we would choose.", lesson.feedback].join("\n").trim();
    notice.classList.toggle("success", !misses.length);
    notice.classList.toggle("warning", misses.length > 0);
    notice.scrollIntoView({ block: "center" });
    this.form.querySelector(".submit span").textContent = "Continue";
  }

  get values() {
    return this.questions.map((question) => Number(question.querySelector(":checked")?.value) || null);
  }

  get answer() {
    return { values: this.values, text: this.writing?.value ?? "" };
  }

  // Says what is still missing, if anything is.
  isComplete() {
    const gap = this.values.indexOf(null);
    if (gap >= 0) this.moveTo(gap, true);
    const missing = gap >= 0 ? "Answer every question first." : this.writing?.value.trim() === "" ? "Write a caption first." : "";
    this.remark(missing);
    return !missing;
  }

  set(index, value) {
    const question = this.questions[index];
    for (const input of question.querySelectorAll("input")) input.checked = Number(input.value) === value;
    const description = question.querySelector(":checked ~ span")?.textContent;
    question.querySelector(".hint").textContent = description ? `${value}: ${description}` : "";
  }

  // A digit answers the current scale and moves on. On the last scale it stays, so that a slip can be retyped.
  press(value) {
    if (!this.questions[this.current]?.querySelector(`[value="${value}"]:enabled`)) return;
    this.set(this.current, value);
    this.answered(this.current);
    this.moveTo(this.current, true);
  }

  answered(index) {
    this.set(index, this.values[index]);
    this.moveTo(index + 1);
    this.remark("");
    this.onChange();
  }

  // Takes back the latest answer on this screen, and says whether there was one.
  erase() {
    if (this.teaching) return true;
    const index = this.values.findLastIndex((value, at) => value && at <= this.current);
    if (index < 0) return false;
    this.set(index, null);
    this.moveTo(index, true);
    this.onChange();
    return true;
  }

  moveTo(index, scroll = false) {
    this.current = Math.min(Math.max(index, 0), this.questions.length - 1);
    this.questions.forEach((question, at) => question.classList.toggle("current", at === this.current));
    if (scroll) this.questions[this.current]?.closest(".group, .question").scrollIntoView({ block: "nearest" });
  }

  remark(text) {
    this.form.querySelector(".remark").textContent = text;
  }
}
