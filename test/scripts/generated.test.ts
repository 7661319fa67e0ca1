import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { customResourceDefinition } from '../../operator/ensemble/crd.ts';
import { Spec } from '../../operator/ensemble/schema.ts';
import { crdReference } from '../../scripts/crd-reference.js';
import { sealed } from '../../scripts/manifest.js';

test('docs/crd.md is what `npm run generate:crd` writes, and has every field of the spec', () => {
  const page = readFileSync('docs/crd.md', 'utf8');
  expect(page).toBe(crdReference(customResourceDefinition()));
  for (const field of Object.keys(Spec.shape)) expect(page).toContain(`| \`spec.${field}\` |`);
});

test('install/quorate.yaml is what `npm run generate:crd`, with helm on the PATH, makes of this chart', () => {
  const [digest, ...body] = readFileSync('install/quorate.yaml', 'utf8').split('\n');
  expect(digest).toBe(sealed(body.join('\n')).split('\n')[0]);
});
