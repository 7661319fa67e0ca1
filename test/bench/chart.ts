import type { System } from './contenders.ts';
import { format, type Row } from './table.ts';

const COLOURS: Record<System, string> = { Quorate: '#1f6feb', ZooKeeper: '#8c959f', etcd: '#c9a227' };
const [WIDTH, BAR_LEFT, BAR_WIDTH, LINE] = [720, 100, 510, 18];

/** A group of bars for each row that has a peer, each group on a scale of its own. */
export function drawChart(rows: readonly Row[]) {
  const shapes: string[] = [];
  let top = 8;
  for (const { work, unit, figures } of rows) {
    const bars = Object.entries(figures) as [System, number][];
    if (bars.length < 2) continue;
    const better = unit === '/s' ? 'more' : 'less';
    shapes.push(
      `<text x="12" y="${(top += LINE)}"><tspan font-weight="bold">${work}</tspan> (${better} is better)</text>`,
    );
    for (const [system, figure] of bars) {
      const width = Math.max(1, Math.round((BAR_WIDTH * figure) / Math.max(...Object.values(figures))));
      top += LINE;
      shapes.push(
        `<text x="${BAR_LEFT - 8}" y="${top}" text-anchor="end">${system}</text>`,
        `<rect x="${BAR_LEFT}" y="${top - 11}" width="${width}" height="13" fill="${COLOURS[system]}"/>`,
        `<text x="${BAR_LEFT + width + 6}" y="${top}">${format(figure, unit)}</text>`,
      );
    }
    top += LINE / 2;
  }
  const frame = `xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${top + 8}" font-family="sans-serif" font-size="13"`;
  return [`<svg ${frame}>`, '<rect width="100%" height="100%" fill="white"/>', ...shapes, '</svg>', ''].join('\n');
}
