// Uses the report in a frame, as a reader would, and leaves what it saw in an output element.
const frame = document.body.appendChild(document.createElement('iframe'));
const page = () => frame.contentWindow;
const all = selector => [...page().document.querySelectorAll(selector)];
const one = selector => all(selector)[0];
const total = selector => all(selector).length;
const texts = selector => all(selector).map(node => node.textContent);
const send = (node, kind, Kind = MouseEvent, more = {}) => node.dispatchEvent(new Kind(kind, { bubbles: true, cancelable: true, ...more }));
const click = node => send(node, 'mousedown') && send(node, 'click');
const press = key => send(page().document.activeElement, 'keydown', KeyboardEvent, { key });
const button = (selector, text) => all(`${selector} button`).find(node => node.textContent.startsWith(text));
const next = (target, kind) => new Promise(happened => target.addEventListener(kind, happened, { once: true }));
const topOf = node => Math.round(node.getBoundingClientRect().top);
const overflows = () => page().document.documentElement.scrollWidth > page().innerWidth;

function type(field, text) {
  field.focus();
  field.value = text;
  send(field, 'input', Event);
}

let loads = 0;
async function load(width, height, hash = '') {
  Object.assign(frame, { width, height, src: `report.html?${loads++}${hash}` });
  await next(frame, 'load');
}

async function close() {
  const wentBack = next(page(), 'popstate');
  one('dialog').close();
  await wentBack;
}

async function largePlan() {
  await load(1280, 900);
  const seen = {
    sections: all('section').map(section => section.id),
    firstNeed: one('.need h3').textContent,
    graph: { marks: total('#graph .mark'), rejected: total('#graph .mark.rejected'), edges: total('#graph .edge') },
    criticalPath: texts('.chain a').map(name => name.split(':')[0]),
    workerLanes: texts('.lanes div').filter(lane => lane.startsWith('worker')).length,
    rows: { atFirst: total('tbody tr') },
    overflows: overflows(),
  };

  click(button('.filters', 'blocked'));
  seen.rows.blocked = total('tbody tr');
  click(button('.filters', 'all'));
  one('#units').scrollIntoView();
  const tableTop = topOf(one('#units'));
  type(one('#search'), 'TS2307 util1720');
  seen.tableStays = Math.abs(topOf(one('#units')) - tableTop) <= 1;
  seen.rows.searched = texts('tbody a');
  seen.rows.lit = total('#graph .mark:not(.faded)');
  seen.cardIsAboutTheMatch = ['.need summary', '.need pre', '.need code'].every(part => one(part).textContent.includes('1720'));
  type(one('#search'), '');
  type(one('#search'), texts('.need code').join(' ').match(/--cause (\w+)/)[1]);
  seen.foundByCause = one('#found').textContent;
  type(one('#search'), '');

  click(all('.need')[1].querySelector('a'));
  const text = one('dialog').textContent;
  seen.rejected = {
    isOpen: one('dialog').open,
    tries: total('.tries > li'),
    showsMarkupAsText: text.includes('<img src=x onerror='),
    hasContract: text.includes('Do convert.'),
  };
  seen.images = total('img');
  await close();
  click(one('#graph .box.merged'));
  seen.landedDiff = one('dialog .added').textContent;

  const background = () => page().getComputedStyle(page().document.body).backgroundColor;
  const before = background();
  click(one('#theme'));
  seen.themeChanges = background() !== before;
  seen.requests = page().performance.getEntriesByType('resource').length;
  return { ...seen, title: page().document.title };
}

async function firstScreen(width, height) {
  await load(width, height);
  const isInView = node => node.getBoundingClientRect().bottom <= height;
  const labels = all('#timeline text').map(label => label.getBoundingClientRect());
  return {
    need: texts('.need h3').find((_, index) => isInView(all('.need h3')[index])),
    commands: ["fanout rerun asks -m 'your answer'", 'fanout rerun --rejected']
      .every(command => all('code').some(code => code.textContent === command && isInView(code))),
    hidden: all('nav a:not(:empty), td:not(:empty)').filter(node => !node.checkVisibility()).length,
    axisOverprints: labels.some((label, index) => index > 0 && label.left < labels[index - 1].right),
    overflows: overflows(),
  };
}

async function morningAfter() {
  const seen = { phone: await firstScreen(390, 720), laptop: await firstScreen(1366, 657) };
  seen.needs = texts('.need .badge');
  seen.timeline = { restarts: total('.restart'), pauses: total('.bar.paused') };

  type(one('.answer'), "It's $& fine");
  seen.answer = one('.need code').textContent;
  page().navigator.clipboard.writeText = () => Promise.reject(new Error('refused'));
  click(one('.need .commands button'));
  await new Promise(setTimeout);
  seen.refusedCopy = [one('.need .commands button').textContent, String(page().getSelection()) === seen.answer];

  one('#timeline [tabindex="0"]').focus();
  press('ArrowRight');
  const name = page().document.activeElement.getAttribute('aria-label');
  press('Enter');
  seen.barOpensItsUnit = name.startsWith(`${one('#unit-name').textContent}: work`);
  await close();

  const entries = page().history.length;
  click(all('tbody a').find(link => link.textContent === 'wrong'));
  seen.diffs = texts('dialog .added');
  seen.chips = texts('dialog .unit');
  click(one('dialog .unit'));
  seen.focus = page().document.activeElement.textContent;
  send(one('.sheet p'), 'mousedown');
  send(one('dialog'), 'click');
  seen.staysOpenAfterADrag = one('dialog').open;
  await close();
  seen.closingLeavesNoEntry = page().history.length <= entries && !page().location.hash.includes('unit=');

  click(button('thead', 'Unit'));
  click(button('thead', 'Unit'));
  click(button('.filters', 'rejected'));
  type(one('#search'), 'txt');
  await load(1366, 657, page().location.hash);
  seen.afterReload = [one('#search').value, ...texts('tbody a')];

  await load(1366, 657, '#unit=nope');
  seen.unknownUnit = one('dialog[open] p').textContent;
  return seen;
}

window[scenario]()
  .catch(error => ({ error: error.stack }))
  .then(seen => document.body.prepend(Object.assign(document.createElement('output'), { textContent: JSON.stringify(seen) })));
