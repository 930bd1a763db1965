// What the page shows, and what a click does.
const PAGE = 100;
const PROBLEMS = {
  copy: "may copy a real photo",
  "copy of a held-out image": "copies a test or validation photo",
  unrealistic: "unlike real photos",
  "wrong class": "looks like another diagnosis",
};
const classes = new Map(data.classes.map((row) => [row.label, row]));
data.samples.forEach((sample, index) => (sample.picture = data.pictures[index]));
let listed = [];
let current = 0;

const ofSample = (sample) => `sample ${sample.image_id}`;
const firstOnPage = () => current - (current % PAGE);
const currentCard = () => ($("large").open ? $("large").querySelector(".card") : $("grid").children[current % PAGE]);

function classKept(label) {
  const decision = decisionOn(`class ${label}`);
  return (decision === "auto" ? classes.get(label).verdict : decision) === "keep";
}

function isKept(sample) {
  const decision = decisionOn(ofSample(sample));
  if (sample.barred) return false;
  return decision === "auto" ? sample.picked && classKept(sample.label) : decision === "keep";
}

function describeState(sample) {
  if (decisionOn(ofSample(sample)) !== "auto" && !sample.barred) {
    return `${isKept(sample) ? "kept" : "rejected"} ${own.has(ofSample(sample)) ? "by you" : "in a review"}`;
  }
  if (isKept(sample)) return "kept";
  return PROBLEMS[sample.problem] ?? (sample.picked ? "diagnosis rejected" : "not picked");
}

function showChoice(element, subject) {
  for (const button of element.querySelectorAll("[data-decision]")) {
    const pressed = decisionOn(subject) === button.dataset.decision;
    button.setAttribute("aria-pressed", pressed);
    button.onclick = () => {
      decide(subject, pressed ? "auto" : button.dataset.decision);
      showDecisions();
    };
  }
}

function card(position) {
  const sample = listed[position];
  const element = $("card").content.firstElementChild.cloneNode(true);
  const part = (name) => element.querySelector(`.${name}`);
  const percent = (share) => `${Math.round(100 * share)}%`;
  element.sample = sample;
  element.dataset.id = sample.image_id;
  part("sample").src = sample.picture;
  part("real").src = data.real[sample.nearest_row];
  // Turned to match the sample, so that a flipped copy looks like one.
  const flip = ["1, 1", "-1, -1", "-1, 1", "1, -1"][sample.orientation % 4];
  part("real").style.transform = `scale(${flip}) ${sample.orientation < 4 ? "" : "matrix(0, 1, 1, 0, 0, 0)"}`;
  part("label").textContent = classes.get(sample.label).name;
  part("scores").textContent = `typical ${percent(sample.class_probability)} · realistic ${percent(sample.realism)}`;
  part("choice").hidden = sample.barred;
  element.addEventListener("focusin", () => (current = position));
  element.addEventListener("click", () => (current = position), true);
  part("pair").onclick = enlarge;
  return element;
}

function showStatus() {
  const decisions = (count) => `${count} decision${count === 1 ? "" : "s"}`;
  $("status").className = unsaved() ? "bad" : "note";
  if (unsaved()) $("status").textContent = `${decisions(unsaved())} not saved`;
  else if (own.size) $("status").textContent = `${decisions(own.size)} saved to a file, to be applied`;
  else $("status").textContent = `Nothing to save; ${decisions(applied.size)} applied`;
  $("save").disabled = !own.size;
  $("undo").disabled = !undoable.length;
}

// In place, so that the focus stays where it is.
function showDecisions() {
  data.classes.forEach(({ label }, index) => {
    const row = $("classes").tBodies[0].rows[index];
    const kept = data.samples.filter((sample) => sample.label === label && isKept(sample));
    row.querySelector(".count").textContent = kept.length;
    showChoice(row, `class ${label}`);
  });
  for (const element of document.querySelectorAll(".card")) {
    const state = element.querySelector(".state");
    element.classList.toggle("rejected", !isKept(element.sample));
    state.textContent = describeState(element.sample);
    state.className = `state ${isKept(element.sample) ? "good" : "bad"}`;
    showChoice(element, ofSample(element.sample));
  }
  showStatus();
}

function showPage() {
  const first = firstOnPage();
  const page = listed.slice(first, first + PAGE);
  $("grid").replaceChildren(...page.map((_, index) => card(first + index)));
  $("position").textContent = page.length ? `${first + 1}–${first + page.length} of ${listed.length}` : "none";
  $("previous").disabled = first === 0;
  $("next").disabled = first + PAGE >= listed.length;
  showDecisions();
}

function showLarge() {
  const sample = listed[current];
  $("large").firstElementChild.replaceChildren(card(current));
  $("large-note").textContent =
    `Left: ${sample.file ?? sample.image_id}, image ${current + 1} of ${listed.length}. ` +
    `Right: the real photo ${sample.nearest_image_id}, whose diagnosis is ${sample.nearest_name}. ` +
    "Typical: how probable a simple classifier finds the intended diagnosis. " +
    "Realistic: the share of real photos that look stranger to it.";
  $("large-previous").disabled = current === 0;
  $("large-next").disabled = current === listed.length - 1;
  showDecisions();
}

function list() {
  const wanted = {
    all: () => true,
    kept: isKept,
    rejected: (sample) => !isKept(sample),
    decided: (sample) => decisionOn(ofSample(sample)) !== "auto",
    copy: (sample) => sample.copy_distance < 1,
  }[$("show").value];
  const [label, order] = [$("label").value, $("order").value];
  listed = data.samples.filter((sample) => (!label || sample.label === label) && wanted(sample));
  const [sign, score] = [order[0] === "-" ? -1 : 1, order.slice(1)];
  if (order) listed.sort((a, b) => sign * (a[score] - b[score]));
  current = 0;
  showPage();
}

function moveTo(position) {
  const first = firstOnPage();
  current = Math.max(0, Math.min(listed.length - 1, position));
  if (firstOnPage() !== first) showPage();
  if ($("large").open) showLarge();
  focusCurrent();
}

function focusCurrent() {
  currentCard()?.focus({ preventScroll: true });
  currentCard()?.scrollIntoView({ block: "nearest" });
}

function enlarge() {
  const position = current;
  $("large").firstElementChild.replaceChildren();
  if (!$("large").open) $("large").showModal();
  moveTo(position);
}

function undoLast() {
  const subject = undo();
  const position = listed.findIndex((sample) => ofSample(sample) === subject);
  if (position >= 0) moveTo(position);
  showDecisions();
}

function showNotices(replaced) {
  $("replaced").hidden = !replaced;
  $("replaced").textContent = `Decisions applied to the run have since replaced ${replaced} of those made in this browser.`;
  $("older").hidden = !olderDecisions().length;
  $("older").firstElementChild.textContent =
    `This browser holds ${olderDecisions().length} decisions on these images from an older page, perhaps for another run.`;
}

for (const id of ["label", "show", "order"]) {
  $(id).onchange = () => {
    list();
    $("menus").scrollIntoView();
  };
}
$("previous").onclick = () => moveTo(firstOnPage() - PAGE);
$("next").onclick = () => moveTo(firstOnPage() + PAGE);
$("large-previous").onclick = () => moveTo(current - 1);
$("large-next").onclick = () => moveTo(current + 1);
$("large").onclose = () => moveTo(listed.indexOf($("large").querySelector(".card").sample));
$("undo").onclick = undoLast;
$("save").onclick = () => {
  save();
  showStatus();
};
$("older").lastElementChild.onclick = () => {
  for (const [subject, decision] of olderDecisions()) decide(subject, decision);
  showNotices(0);
  showDecisions();
};
addEventListener("storage", () => {
  loadDecisions();
  showDecisions();
});
addEventListener("beforeunload", (event) => unsaved() && !$("no-storage").hidden && event.preventDefault());
// After Back, a browser sets the menus only now.
addEventListener("pageshow", (event) => event.persisted || list());
showNotices(loadDecisions());
list();
