// Writes the CRD from its zod schema. The chart has it as a template, since Helm never upgrades a chart's crds/.
import { writeFileSync } from 'node:fs';
import { dump } from 'js-yaml';
import { format, resolveConfig } from 'prettier';
import { customResourceDefinition } from '../dist/operator/ensemble/crd.js';
import { crdReference } from './crd-reference.js';
import { renderManifest } from './manifest.js';

const header = '# Generated from operator/ensemble/ by `npm run generate:crd`.\n';
const yaml = header + dump(customResourceDefinition(), { noRefs: true, lineWidth: -1 });
const tidy = await format(yaml, { ...(await resolveConfig('package.json')), parser: 'yaml' });
for (const path of ['crds/coordinationensembles.yaml', 'charts/quorate/templates/crd.yaml']) writeFileSync(path, tidy);
writeFileSync('docs/crd.md', crdReference(customResourceDefinition()));
// Last, since it includes the CRD, and since only this step needs Helm.
writeFileSync('install/quorate.yaml', renderManifest());
