# The official Python and Go SDKs, for test/interop/signing-sdks.test.ts.

GOCACHE="$CI_TOOLS/go/build" GOMODCACHE="$CI_TOOLS/go/modules" \
  go build -C test/interop/sdks/go -modcacherw -buildvcs=false -o "$CI_TOOLS/go/card-signing" . &
go_build=$!

# Older releases sign other payloads. They use the current release's dependencies, and httpx-sse.
python_env card-signing --no-compile 'a2a-sdk[signing]==1.4.1' httpx-sse==0.4.3
for version in 1.1.2 0.3.26 0.3.23; do
  [[ -d "$CI_TOOLS/card-signing/$version" ]] ||
    "$CI_TOOLS/card-signing/bin/pip" install --quiet --disable-pip-version-check --no-compile \
      --no-deps --target "$CI_TOOLS/card-signing/$version" "a2a-sdk==$version"
done

wait "$go_build"
