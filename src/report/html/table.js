// Every unit, filtered by state and by the search, sorted by any column.

const URGENCY = ['rejected', 'reviewing', 'blocked', 'working', 'checking', 'queued', 'pending', 'merged', 'unchanged'];

const COLUMNS = [
  { name: 'State', rank: unit => URGENCY.indexOf(unit.state), cell: unit => badge(unit.state) },
  { name: 'Unit', rank: unit => unit.place, cell: unit => h('a', { href: address(unit) }, unit.id) },
  { name: 'Why, or the goal', cell: unit => unit.reason || unit.goal },
  { name: 'Attempts', rank: unit => -unit.attempts, cell: unit => unit.attempts || '' },
  { name: 'Time', rank: unit => -unit.millis, cell: unit => unit.millis > 0 && duration(unit.millis) },
  run.cost && { name: 'Cost', rank: unit => -unit.dollars, cell: unit => unit.cost },
].filter(Boolean);

const table = { node: h('div', { class: 'card' }), found: units, state: null, order: COLUMNS[0] };

function drawTable(changes) {
  const { node, found, state, order } = Object.assign(table, changes);
  const choice = (text, isChosen, changes, kind = '') => {
    const click = () => {
      drawTable(changes);
      [...node.querySelectorAll('button')].find(button => button.textContent === text)?.focus();
    };
    return h('button', { class: kind, 'aria-pressed': isChosen, click }, text);
  };
  const inState = wanted => found.filter(unit => !wanted || unit.state === wanted);
  const filters = [null, ...run.counts.map(([state]) => state)].map(wanted =>
    choice(`${wanted ?? 'all'} ${number(inState(wanted).length)}`, wanted === state, { state: wanted }, wanted ? `key ${wanted}` : ''));
  const heads = COLUMNS.map(column => h('th', {}, column.rank ? choice(column.name, column === order, { order: column }) : column.name));
  const row = unit => h('tr', { click: () => (location.hash = address(unit)) }, COLUMNS.map(column => h('td', {}, column.cell(unit))));

  const rows = inState(state).sort((a, b) => order.rank(a) - order.rank(b));
  const body = h('tbody');
  refill(node, h('div', { class: 'filters' }, filters),
    rows.length ? h('table', {}, h('thead', {}, h('tr', {}, heads)), body) : h('p', { class: 'quiet' }, 'No unit matches.'));
  return some(body, rows, 50, row, node);
}
