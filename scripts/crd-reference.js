// The manual's page on CoordinationEnsemble, made from the schema that the API server enforces.

/** These have Kubernetes' own shapes, which its manual describes. */
const AS_IN_A_POD = /^spec\.(pod\.(affinity|tolerations|topologySpreadConstraints)|clients\.namespaceSelector)$/;

const code = (value) => `\`${typeof value === 'string' ? value : JSON.stringify(value)}\``;
const sentence = (text) => `${text.replace(/\.$/, '')}.`;
const row = (cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|').replaceAll('<', '&lt;')).join(' | ')} |`;
const table = (columns, rows) => [columns, columns.map(() => '---'), ...rows].map(row).join('\n');

function typeOf(schema) {
  if (schema.enum) return schema.enum.map(code).join(', ');
  if (schema.type === 'array') return `list of ${typeOf(schema.items)}`;
  if (schema.additionalProperties) return `map of ${typeOf(schema.additionalProperties)}`;
  return schema.type ?? 'number or string';
}

/** Every field under `schema`, depth first. */
function fieldsOf(schema, path) {
  if (AS_IN_A_POD.test(path)) return [];
  if (schema.items) return fieldsOf(schema.items, `${path}[]`);
  return Object.entries(schema.properties ?? {}).flatMap(([name, field]) => [
    { path: `${path}.${name}`, required: schema.required?.includes(name), field },
    ...fieldsOf(field, `${path}.${name}`),
  ]);
}

function defaultOf({ required, field }) {
  if (required) return 'required';
  return field.default === undefined || field.type === 'object' ? '' : code(field.default);
}

/** Several rules may share one message. */
function messagesOf(field) {
  return [...new Set(field['x-kubernetes-validations']?.map(({ message }) => message))];
}

export function crdReference({ spec: { group, names, versions } }) {
  const [{ name: version, schema }] = versions;
  const root = schema.openAPIV3Schema;
  const [spec, status] = ['spec', 'status'].map((part) => fieldsOf(root.properties[part], part));
  const refusals = [{ path: names.kind, field: root }, { path: 'spec', field: root.properties.spec }, ...spec].flatMap(
    ({ path, field }) => messagesOf(field).map((message) => [code(path), message]),
  );
  const meaning = ({ description }) => (description ? sentence(description) : '');
  return `<!-- Generated from operator/ensemble/ by \`npm run generate:crd\`. -->

# ${names.kind}

${root.description} Its \`apiVersion\` is \`${group}/${version}\`, and \`kubectl\` knows it as \`${names.shortNames[0]}\`. An empty spec works, and the fields of \`spec.pod\` are written as in a Pod. [Operating](operating.md) says what each change does.

## Spec

${table(
  ['Field', 'Type', 'Default', 'Meaning'],
  spec.map((entry) => [code(entry.path), typeOf(entry.field), defaultOf(entry), meaning(entry.field)]),
)}

## What \`kubectl apply\` refuses

${table(['In', 'Message'], refusals)}

## Status

${table(
  ['Field', 'Type', 'Meaning'],
  status.map(({ path, field }) => [code(path), typeOf(field), meaning(field)]),
)}
`;
}
