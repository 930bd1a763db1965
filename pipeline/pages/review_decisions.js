// The decisions: those that the run has applied, and on top of them those made in this browser.
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);

// A subject is what a decision is about: "sample ID" or "class NAME".
const subjectOf = (row) => `${row.scope} ${row.name}`;
const subjects = new Set([
  ...data.samples.map((sample) => `sample ${sample.image_id}`),
  ...data.classes.map((row) => `class ${row.label}`),
]);
const applied = new Map(data.applied.map((row) => [subjectOf(row), row.decision]));
const applications = new Map(data.applications.map((row) => [subjectOf(row), row.count]));
const timesApplied = (subject) => applications.get(subject) ?? 0;

// Browsers give all local files one store, so the page's own path keeps runs apart.
// Each decision is one item, so that two open tabs cannot overwrite each other.
const prefix = `lesionforge ${location.pathname} ${data.generator} `;
const prefixOfVersion1 = `lesionforge ${data.generator} `;
const own = new Map();
const undoable = [];

const decisionOn = (subject) => own.get(subject)?.decision ?? applied.get(subject) ?? "auto";
const unsaved = () => [...own.values()].filter((entry) => !entry.saved).length;

function withStorage(action) {
  try {
    return action();
  } catch {
    $("no-storage").hidden = false;
  }
}

function storedUnder(start) {
  const items = withStorage(() => Object.entries(localStorage)) ?? [];
  return items
    .filter(([key]) => key.startsWith(start) && subjects.has(key.slice(start.length)))
    .map(([key, value]) => [key.slice(start.length), value]);
}

function setOwn(subject, entry) {
  if (entry) own.set(subject, entry);
  else own.delete(subject);
  withStorage(() =>
    entry ? localStorage.setItem(prefix + subject, JSON.stringify(entry)) : localStorage.removeItem(prefix + subject),
  );
}

// Returns how many of this browser's decisions the run has since decided otherwise.
function loadDecisions() {
  let replaced = 0;
  own.clear();
  for (const [subject, text] of storedUnder(prefix)) {
    const entry = JSON.parse(text);
    if (entry.after >= timesApplied(subject)) own.set(subject, entry);
    else {
      setOwn(subject, undefined);
      replaced += entry.decision !== decisionOn(subject);
    }
  }
  return replaced;
}

function record(subject, decision) {
  const made = `at-${Date.now()}`;
  setOwn(subject, { decision, made, after: timesApplied(subject), saved: false });
}

function decide(subject, decision) {
  undoable.push({ subject, before: own.get(subject), shownBefore: decisionOn(subject) });
  record(subject, decision);
}

// Returns the subject whose decision was undone.
function undo() {
  const last = undoable.pop();
  if (!last) return undefined;
  // What a saved file holds may have been applied. Only a new decision takes that back.
  if (last.isInFile) record(last.subject, last.shownBefore);
  else setOwn(last.subject, last.before);
  return last.subject;
}

// Version 0.1.0 did not note which run a decision was for, so a person must say.
const olderDecisions = () =>
  storedUnder(prefixOfVersion1).filter(
    ([subject, decision]) => !own.has(subject) && !timesApplied(subject) && decision !== decisionOn(subject),
  );

// Only this browser's decisions: the file must not bring back what others have changed since.
function save() {
  // A leading apostrophe keeps a spreadsheet from running a class name as a formula.
  const cell = (text) => `"${text.replace(/^'*[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
  const rows = [...own].map(([subject, { decision, made }]) => {
    const gap = subject.indexOf(" ");
    return [data.generator, subject.slice(0, gap), subject.slice(gap + 1), decision, made].map(cell).join(",");
  });
  const text = ["\ufeffgenerator,scope,name,decision,made", ...rows, ""].join("\r\n");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = "decisions.csv";
  link.click();
  for (const [subject, entry] of own) setOwn(subject, { ...entry, saved: true });
  for (const step of undoable) step.isInFile = true;
}
