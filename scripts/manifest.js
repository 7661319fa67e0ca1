// The chart, rendered for those who have no Helm. A digest shows when it is stale, and checking that needs no Helm.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';

const CHART = 'charts/quorate';
const NAMESPACE = 'quorate';
const HEADER = `# Generated from ${CHART} by \`npm run generate:crd\`. It runs the image localhost/quorate:dev; for another:
#   sed 's|localhost/quorate:dev|REGISTRY/quorate:TAG|' install/quorate.yaml | kubectl apply -f -
# Deleting all that is listed here deletes the CRD too, and with it every ensemble.
`;

/** Puts a first line on `body` that changes whenever it or the chart does. */
export function sealed(body) {
  const templates = readdirSync(`${CHART}/templates`).filter((name) => /\.(yaml|tpl)$/.test(name));
  const hash = createHash('sha256').update(body);
  for (const file of ['Chart.yaml', 'values.yaml', ...templates.sort().map((name) => `templates/${name}`)]) {
    hash.update(readFileSync(`${CHART}/${file}`));
  }
  return `# Digest of this file and the chart: ${hash.digest('hex')}\n${body}`;
}

export function renderManifest() {
  const values = 'image.repository=localhost/quorate,image.tag=dev';
  const args = ['template', 'quorate', CHART, '--namespace', NAMESPACE, '--kube-version', '1.29.0', '--set', values];
  const { status, stdout, stderr, error } = spawnSync('helm', args, { encoding: 'utf8' });
  if (status !== 0) throw new Error(`install/quorate.yaml needs \`helm\` on the PATH: ${error?.message ?? stderr}`);
  const objects = stdout.replace(/^ *app\.kubernetes\.io\/managed-by: Helm\n/gm, '');
  return sealed(`${HEADER}apiVersion: v1\nkind: Namespace\nmetadata:\n  name: ${NAMESPACE}\n${objects}`);
}
