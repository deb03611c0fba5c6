// Uses the report as a reader would, and leaves what it saw in an output element.
(async () => {
  const all = selector => [...document.querySelectorAll(selector)];
  const [one, total] = [selector => all(selector)[0], selector => all(selector).length];
  const click = node => node.dispatchEvent(new MouseEvent('click', { bubbles: true }));
  const filter = state => click(all('.filters button').find(button => button.textContent.startsWith(state)));
  const open = node => new Promise(opened => {
    addEventListener('hashchange', opened, { once: true });
    click(node);
  });
  const type = text => {
    one('#search').value = text;
    one('#search').dispatchEvent(new Event('input'));
  };

  const seen = {
    sections: all('section').map(section => section.id),
    firstNeed: one('.need h3').textContent,
    graph: { marks: total('#graph .mark'), rejected: total('#graph .mark.rejected'), edges: total('#graph .edge') },
    criticalPath: all('.chain a').map(name => name.textContent.split(':')[0]),
    workerLanes: all('.lanes div').filter(lane => lane.textContent.startsWith('worker')).length,
    rows: { atFirst: total('tbody tr') },
    overflows: document.documentElement.scrollWidth > innerWidth,
  };

  filter('blocked');
  seen.rows.blocked = total('tbody tr');
  filter('all');
  type('TS2307 util1720');
  seen.rows.searched = all('tbody a').map(name => name.textContent);
  seen.rows.lit = total('#graph .mark:not(.faded)');
  type('');

  await open(all('.need')[1].querySelector('a'));
  const text = one('dialog').textContent;
  seen.rejected = {
    isOpen: one('dialog').open,
    tries: total('.tries > li'),
    showsMarkupAsText: text.includes('<img src=x onerror='),
    hasContract: text.includes('Do convert.'),
  };
  seen.images = total('img');
  await open(one('#graph .box.merged'));
  seen.landedDiff = one('dialog .added').textContent;

  const background = () => getComputedStyle(document.body).backgroundColor;
  const before = background();
  click(one('#theme'));
  seen.themeChanges = background() !== before;
  seen.requests = performance.getEntriesByType('resource').length;
  return { ...seen, title: document.title };
})()
  .catch(error => ({ error: error.stack }))
  .then(seen => document.body.prepend(Object.assign(document.createElement('output'), { textContent: JSON.stringify(seen) })));
