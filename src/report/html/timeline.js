// What ran when. Positions are percentages, so zooming only widens the drawing.

function timelineView() {
  const { lanes, runs } = run.timeline;
  const total = Math.max(run.elapsed, 1);
  const [top, pitch] = [22, lanes.length > 30 ? 13 : 20];
  const height = top + lanes.length * pitch;
  const percent = millis => `${(100 * millis) / total}%`;

  const barView = (lane, row) => bar => {
    const kind = { passed: lane.kind, failed: 'bad', void: 'pending' }[bar.result];
    const node = svg('rect', {
      class: `bar ${kind}${critical.has(bar.unit) ? ' critical' : ''}`,
      x: percent(bar.start),
      width: percent(Math.max(bar.millis, total / 20000)),
      y: top + row * pitch + 2,
      height: pitch - 4,
    });
    return mark(node, units[bar.unit], `${bar.text}: ${duration(bar.millis)}${bar.result === 'failed' ? ', failed' : ''}`);
  };
  const rule = (kind, millis, ...children) =>
    svg('line', { class: kind, x1: percent(millis), x2: percent(millis), y1: top - 4, y2: height }, children);

  const axis = svg('g');
  const picture = drawing({ height, 'aria-label': 'The stages over time' },
    axis,
    lanes.map((lane, row) => lane.bars.map(barView(lane, row))),
    runs.slice(1).map(([began, offset]) => mark(rule('restart', offset), null, `A run began on ${when(began)}`)));
  const scroller = h('div', { class: 'scroll' }, picture);
  const longestLane = Math.max(...lanes.map(lane => lane.bars.length));

  function zoom(factor) {
    const centre = (scroller.scrollLeft + scroller.clientWidth / 2) / (scroller.scrollWidth || 1);
    picture.style.width = `${100 * factor}%`;
    // Gaps between bars would swallow those that are thinner than a gap.
    picture.classList.toggle('dense', longestLane / factor > 120);
    const labels = Math.max(2, Math.floor((Math.min(innerWidth, 1200) - 140) / 90));
    const steps = [10, 50, 100, 200, 500, ...[1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600].map(s => s * 1000)];
    const step = steps.find(millis => total / millis <= labels * factor) ?? total / labels;
    const ticks = Array.from({ length: Math.ceil(total / step - 0.4) }, (_, index) => index * step);
    const label = millis => svg('text', { x: percent(millis), dx: 3, y: 12 }, millis ? duration(millis).replace(/ 00.|\.0/, '') : '0');
    refill(axis, ticks.map(millis => [rule('tick', millis), label(millis)]));
    scroller.scrollLeft = centre * scroller.scrollWidth - scroller.clientWidth / 2;
  }
  zoom(1);
  addEventListener('resize', () => zoom(2 ** slider.value));

  const names = h('div', { class: 'lanes', style: `padding-top: ${top}px; line-height: ${pitch}px` },
    lanes.map(lane => h('div', {}, lane.name)));
  const slider = h('input', { type: 'range', min: 0, max: 6, step: 0.5, value: 0, input: () => zoom(2 ** slider.value) });
  const kinds = [...new Set(lanes.map(lane => lane.kind))].map(kind => [kind, kind]);
  const keys = legend(kinds, [['bad', 'failed'], ['pending', 'stopped'], ['outline', 'critical path']], runs.length > 1 ? [['dashes', 'a new run']] : []);
  keys.append(h('label', {}, 'Zoom ', slider));
  const path = run.critical.length > 1 &&
    h('div', { class: 'chain' }, h('span', { class: 'quiet' }, 'Critical path'), links(run.critical.map(place => units[place]), 8));
  return h('div', { class: 'card' }, h('div', { class: 'timeline' }, names, scroller), keys, path);
}

function sharesView() {
  const kinds = { workers: 'worker', checks: 'check', limits: 'paused', 'fanout itself': 'pending' };
  const shares = run.shares.map(([name, millis]) => [kinds[name] ?? name, `${name} ${duration(millis)}`, millis]);
  return h('div', { class: 'card' }, h('h3', {}, 'Where the time went, summed over all jobs'), meter(shares), legend(shares));
}

const meter = parts => h('div', { class: 'meter' },
  parts.map(([kind, title, size]) => h('span', { class: kind, title, style: `flex-grow: ${size}` })));
