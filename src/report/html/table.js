// Every unit, filtered by state and by the search, sorted by any column.

const URGENCY = ['rejected', 'reviewing', 'blocked', 'working', 'checking', 'queued', 'pending', 'merged', 'unchanged', 'reverted'];

const COLUMNS = [
  { name: 'State', rank: unit => URGENCY.indexOf(unit.state), cell: unit => badge(unit.state) },
  { name: 'Unit', rank: unit => unit.place, cell: unit => h('a', { href: address(unit) }, unit.id) },
  { name: 'Why, or the goal', cell: unit => unit.reason || unit.goal },
  { name: 'Attempts', rank: unit => -unit.attempts, cell: unit => unit.attempts > 0 && String(unit.attempts) },
  { name: 'Time', rank: unit => -unit.millis, cell: unit => unit.millis > 0 && duration(unit.millis) },
  run.cost && { name: 'Cost', rank: unit => -unit.dollars, cell: unit => unit.cost },
].filter(Boolean);

const table = { node: h('div', { class: 'card' }), found: units };

function drawTable() {
  const { node, found } = table;
  table.drawnFor = addressWith({ unit: null });
  const state = setting('state');
  const order = COLUMNS.find(column => column.rank && column.name === setting('sort')) ?? COLUMNS[0];
  const direction = setting('reversed') ? -1 : 1;
  const choice = (text, isChosen, changes, kind = '') => {
    const click = () => {
      remember(changes);
      drawTable();
      [...node.querySelectorAll('button')].find(button => button.textContent === text)?.focus();
    };
    return h('button', { class: kind, 'aria-pressed': isChosen, click }, text);
  };
  const inState = wanted => found.filter(unit => !wanted || unit.state === wanted);
  const filters = [null, ...run.counts.map(([state]) => state)].map(wanted =>
    choice(`${wanted ?? 'all'} ${number(inState(wanted).length)}`, wanted === state, { state: wanted }, wanted ? `key ${wanted}` : ''));
  const head = column => {
    const isChosen = column === order;
    const changes = { sort: column.name, reversed: isChosen && direction > 0 && 'yes' };
    return h('th', { 'aria-sort': isChosen ? (direction > 0 ? 'ascending' : 'descending') : null },
      column.rank ? choice(column.name, isChosen, changes) : column.name);
  };
  const row = unit => h('tr', { click: event => event.target.closest('a') || goTo(unit) },
    COLUMNS.map(column => h('td', { 'data-name': column.name }, column.cell(unit))));

  const rows = inState(state).sort((a, b) => direction * (order.rank(a) - order.rank(b)));
  const body = h('tbody');
  refill(node, h('div', { class: 'filters' }, filters),
    rows.length ? h('table', {}, h('thead', {}, h('tr', {}, COLUMNS.map(head))), body) : h('p', { class: 'quiet' }, 'No unit matches.'));
  return some(body, rows, 50, row, node);
}
