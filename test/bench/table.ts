import type { System } from './contenders.ts';

export interface Row {
  readonly work: string;
  /** With `/s` more is better, and with any other unit less. */
  readonly unit: string;
  readonly figures: Partial<Record<System, number>>;
  readonly target?: Target;
}

/** A ratio is to the first peer that has a figure. */
type Target = { readonly ratio: number } | { readonly most: number };

const SYSTEMS = ['Quorate', 'ZooKeeper', 'etcd'] as const;

export function format(value: number, unit: string) {
  const number = value.toLocaleString('en', { maximumSignificantDigits: 3 });
  return unit === '' || unit === '/s' || unit === '%' ? number + unit : `${number} ${unit}`;
}

/** Collects figures under their rows, which keep the order in which they were first named. */
export class Table {
  readonly rows: Row[] = [];

  add(work: string, unit: string, system: System, figure: number, target?: Target) {
    const row =
      this.rows.find((it) => it.work === work) ?? this.rows[this.rows.push({ work, unit, figures: {}, target }) - 1]!;
    row.figures[system] = figure;
    console.error(`${work}: ${system} ${format(figure, unit)}`);
  }

  toMarkdown() {
    const systems = SYSTEMS.filter((system) => this.rows.some(({ figures }) => system in figures));
    const lines = this.rows.map((row) => {
      const { work, unit, figures } = row;
      const peer = figures.ZooKeeper ?? figures.etcd;
      const ratio = peer && figures.Quorate !== undefined ? figures.Quorate / peer : null;
      const cells = systems.map((system) => (system in figures ? format(figures[system]!, unit) : ''));
      return [work, ...cells, ratio === null ? '' : `${ratio.toFixed(2)}×`, verdict(row, ratio)];
    });
    const heading = ['Work', ...systems, 'Ratio', 'Target'];
    return [heading, heading.map(() => '---'), ...lines].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
  }
}

function verdict({ unit, figures, target }: Row, ratio: number | null) {
  const say = (goal: string, isMet: boolean) => `${goal}, ${isMet ? 'met' : '**missed**'}`;
  if (target && 'most' in target) return say(format(target.most, unit), figures.Quorate! <= target.most);
  if (!target || ratio === null) return '';
  return say(`${target.ratio}×`, unit === '/s' ? ratio >= target.ratio : ratio <= target.ratio);
}
