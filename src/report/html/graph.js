// The plan's graph, left to right. Where units are too many to name, a box holds a square for each.

const BOX = { height: 32, across: 56, down: 10, square: 9, pad: 9, letter: 7.3, letters: 36 };

// Units in boxes, each in one column: as fine a grouping as stays readable.
function boxes() {
  const deepest = units.reduce((most, unit) => Math.max(most, run.depths[unit.place]), 0);
  const perColumn = Math.ceil((deepest + 1) / 60);
  const column = unit => Math.floor(run.depths[unit.place] / perColumn);
  const groupings = [unit => unit.id, unit => `${column(unit)} ${unit.contract}`, column];
  const fits = groups => {
    const columns = Map.groupBy(groups, members => column(members[0]));
    return groups.length <= 200 && [...columns.values()].every(boxes => boxes.length <= 16);
  };
  const groups = groupings.map(key => [...Map.groupBy(units, key).values()]).find(fits);
  return groups.map(members => ({ members, name: [...boxName(members)], column: column(members[0]), firsts: new Set() }));
}

function boxName([first, ...others]) {
  if (others.length === 0) return first.id;
  const isOneContract = others.every(unit => unit.contract === first.contract);
  return isOneContract ? `${first.contract} × ${number(others.length + 1)}` : count(others.length + 1, 'unit');
}

function connect(all) {
  const boxOf = [];
  all.forEach(box => box.members.forEach(unit => (boxOf[unit.place] = box)));
  for (const box of all) {
    const seen = new Set(box.members.flatMap(unit => run.before[unit.place]));
    for (const node of seen) {
      if (node >= units.length) run.before[node].forEach(member => seen.add(member));
      else if (boxOf[node] !== box) box.firsts.add(boxOf[node]);
    }
  }
  // An edge that a longer path implies would only pass behind the boxes in between.
  for (const box of all.toSorted((a, b) => a.column - b.column)) {
    const implied = new Set([...box.firsts].flatMap(first => [...(first.ancestors ?? [])]));
    box.ancestors = new Set([...implied, ...box.firsts]);
    box.firsts = [...box.firsts].filter(first => !implied.has(first));
  }
  return boxOf;
}

function arrange(all) {
  const columns = [...Map.groupBy(all, box => box.column)].sort((a, b) => a[0] - b[0]).map(([, boxes]) => boxes);
  const middle = box => box.y + box.height / 2;
  const pull = box => box.firsts.reduce((sum, first) => sum + (middle(first) || 0), 0) / (box.firsts.length || 1);
  let x = 2;
  for (const column of columns) {
    const most = Math.max(...column.map(box => box.members.length));
    const letters = Math.min(BOX.letters, Math.max(...column.map(box => box.name.length)));
    const width = Math.min(1000, Math.max(letters * BOX.letter + 2 * BOX.pad + 1, Math.sqrt(most * 2) * BOX.square));
    let y = 0;
    for (const box of column.sort((a, b) => pull(a) - pull(b))) {
      box.perRow = Math.floor((width - 2 * BOX.pad) / BOX.square);
      const rows = Math.ceil(box.members.length / box.perRow);
      const height = BOX.height + (box.members.length > 1 ? rows * BOX.square + BOX.pad : 0);
      Object.assign(box, { x, y, width, height });
      y += height + BOX.down;
    }
    column.forEach(box => (box.y -= y / 2));
    x += width + BOX.across;
  }
  const top = Math.min(...all.map(box => box.y)) - 2;
  all.forEach(box => (box.y -= top));
  return { width: x - BOX.across + 2, height: Math.max(...all.map(box => box.y + box.height)) + 2 };
}

function boxView({ members, name, x, y, width, height, perRow }) {
  const shown = name.length > BOX.letters ? ['…', ...name.slice(1 - BOX.letters)] : name;
  const label = svg('text', { x: x + BOX.pad, y: y + 20.5 }, shown.join(''));
  const frame = svg('rect', { class: 'frame', x, y, width, height, rx: 6 });
  const about = unit => [unit.state, unit.reason].filter(Boolean).join(': ');
  if (members.length === 1) {
    const [unit] = members;
    return mark(svg('g', { class: `box ${unit.state}` }, frame, label), unit, about(unit));
  }
  const square = (unit, index) => mark(svg('rect', {
    class: `square ${unit.state}`,
    x: x + BOX.pad + (index % perRow) * BOX.square,
    y: y + BOX.height + Math.floor(index / perRow) * BOX.square,
    width: BOX.square - 1,
    height: BOX.square - 1,
  }), unit, about(unit));
  return svg('g', { class: 'box many' }, frame, label, members.map(square));
}

function graphView() {
  const all = boxes();
  const boxOf = connect(all);
  const size = arrange(all);
  const criticalFirst = new Map(run.critical.slice(1).map((unit, index) => [boxOf[unit], boxOf[run.critical[index]]]));
  const edge = (first, then) => {
    const [x1, y1] = [first.x + first.width, first.y + first.height / 2];
    const [x2, y2] = [then.x, then.y + then.height / 2];
    const bend = x2 - BOX.across / 2;
    const d = `M${x1} ${y1}H${Math.max(x1, x2 - BOX.across)}C${bend} ${y1} ${bend} ${y2} ${x2} ${y2}`;
    return svg('path', { class: criticalFirst.get(then) === first ? 'edge critical' : 'edge', d });
  };
  // A little too wide shrinks to fit. Much too wide scrolls.
  const style = `width: 100%; max-width: ${size.width}px; min-width: ${size.width * 0.75}px`;
  const picture = drawing({ viewBox: `0 0 ${size.width} ${size.height}`, style, 'aria-label': 'The graph of units' },
    all.map(box => box.firsts.map(first => edge(first, box))), all.map(boxView));
  const keys = run.counts.map(([state]) => [state, state]);
  return h('div', { class: 'card' }, h('div', { class: 'scroll' }, picture),
    legend(keys, run.critical.length > 1 ? [['path', 'critical path']] : []));
}
