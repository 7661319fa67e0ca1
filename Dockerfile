ARG NODE_IMAGE=node:24-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && rm dist/.tsbuildinfo && chmod 755 dist/cli/main.js

FROM ${NODE_IMAGE} AS dependencies
WORKDIR /app
COPY package.json package-lock.json ./
# Types, source maps and manuals are nearly half of the bytes, and nothing reads them at run time. Licences stay.
RUN npm ci --omit=dev --ignore-scripts && rm -rf node_modules/@types && find node_modules -type f \
  '(' -name '*.d.ts' -o -name '*.d.cts' -o -name '*.d.mts' -o -name '*.map' -o -name README.md -o -name CHANGELOG.md ')' \
  -exec rm '{}' +
COPY LICENSE ./

FROM ${NODE_IMAGE}
ENV NODE_ENV=production
WORKDIR /app
RUN ln -s /app/dist/cli/main.js /usr/local/bin/quorate
COPY --from=dependencies /app ./
COPY --from=build /app/dist dist
# A number, so that the kubelet can tell that it isn't root. Any other user works too.
USER 1000:1000
ENTRYPOINT ["quorate"]
