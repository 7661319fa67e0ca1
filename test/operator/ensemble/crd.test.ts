import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { load } from 'js-yaml';
import { customResourceDefinition } from '../../../operator/ensemble/crd.ts';

test.each(['crds/coordinationensembles.yaml', 'charts/quorate/templates/crd.yaml'])(
  '%s is what `npm run generate:crd` writes',
  (path) => {
    const committed = load(readFileSync(new URL(`../../../${path}`, import.meta.url), 'utf8'));
    expect(committed).toEqual(customResourceDefinition());
  },
);
