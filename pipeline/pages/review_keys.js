// The keyboard. A key decides only on a sample that has the focus and can be seen.
const DECISION_KEYS = { k: "keep", r: "reject", a: "auto" };
const STEP_KEYS = { ArrowLeft: -1, ArrowRight: 1 };

function isOnScreen(element) {
  const picture = element.querySelector(".pair").getBoundingClientRect();
  const middle = (picture.top + picture.bottom) / 2;
  const top = $("large").open ? 0 : Math.max(0, $("bar").getBoundingClientRect().bottom);
  return middle > top && middle < innerHeight;
}

function isReady() {
  const element = currentCard();
  return element.contains(document.activeElement) && isOnScreen(element);
}

function focusWhatIsSeen() {
  const seen = [...$("grid").children].findIndex(isOnScreen);
  moveTo($("large").open || isOnScreen(currentCard()) || seen < 0 ? current : firstOnPage() + seen);
}

function decideByKey(decision, onWholeClass) {
  const sample = listed[current];
  if (onWholeClass) decide(`class ${sample.label}`, decision);
  else if (!sample.barred) decide(ofSample(sample), decision);
  showDecisions();
  if (!onWholeClass && decision !== "auto") moveTo(current + 1);
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("select")) return;
  const key = event.key.toLowerCase();
  const [decision, step] = [DECISION_KEYS[key], STEP_KEYS[event.key]];
  if (key === "u") {
    if (!event.repeat) undoLast();
  } else if (event.key === "Enter" && event.target.matches(".card")) {
    if (isReady()) enlarge();
  } else if (!listed.length || !(decision || step)) return;
  else if (!isReady()) focusWhatIsSeen();
  else if (step) moveTo(current + step);
  else if (!event.repeat) decideByKey(decision, event.shiftKey);
  event.preventDefault();
});

// A clicked button must not keep the focus, or Enter would press it again.
document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!event.detail || !button || button !== document.activeElement) return;
  if (button.closest(".card, dialog")) focusCurrent();
  else button.blur();
});
