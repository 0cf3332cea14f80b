#!/usr/bin/env bash
# Fails if the *.pb.go files under api/ differ from what the proto files give.
# It changes nothing and asks git nothing, so it works on a dirty tree.
#
# Usage, from the repository's root: scripts/check-generated.sh PATH-TO-BUF
set -euo pipefail

buf=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$buf" generate --output "$scratch/wanted"

mkdir -p "$scratch/present/api"
find api -name '*.pb.go' | while read -r file; do
	mkdir -p "$scratch/present/$(dirname "$file")"
	cp "$file" "$scratch/present/$file"
done

if ! (cd "$scratch" && diff -ru present wanted); then
	echo "The generated code is stale: run 'make generate', and delete any *.pb.go whose proto file is gone." >&2
	exit 1
fi
