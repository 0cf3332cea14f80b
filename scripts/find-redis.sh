#!/usr/bin/env bash
# Prints the path of a Redis or Valkey server program, and says on stderr which
# it is. If the machine has none, it gets one, by a way that needs no root and
# starts no service.
set -euo pipefail

readonly oldest_major=7
cache=$(cd "$(dirname "$0")/.." && pwd)/.cache
readonly cache

say() { echo "$*" >&2; }

# use PROGRAM ends the script with that answer, if it exists and is new enough.
use() {
	local path version
	path=$(command -v "$1") && version=$("$path" --version) || return 0
	if ! [[ $version =~ v=([0-9]+) ]] || ((BASH_REMATCH[1] < oldest_major)); then
		say "Passing over $path: it is not version $oldest_major or later."
		return 0
	fi
	say "Using $path (${version%% sha=*})"
	# Tests run in other directories.
	[[ $path == /* ]] || path=$PWD/$path
	echo "$path"
	exit 0
}

get_by_micromamba() {
	say "Getting Redis from conda-forge with micromamba, into $cache/redis-conda"
	micromamba create -y -q -p "$cache/redis-conda" -c conda-forge redis-server
}

get_by_homebrew() {
	say "Getting Redis with Homebrew: brew install redis"
	brew install redis
}

# Unpacks the packages rather than installing them, with package lists of its own.
get_by_apt() (
	local dir=$cache/redis-apt missing deb
	say "Getting Redis with apt, into $dir"
	rm -rf "$dir" && mkdir -p "$dir/apt/lists/partial" "$dir/apt/archives/partial" && cd "$dir/apt" || return
	local apt=(apt-get -qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD"
		-o Debug::NoLocking=true -o "APT::Sandbox::User=$(id -un)")

	# One unreachable source fails the update, though the others may be enough.
	"${apt[@]}" update || true
	mapfile -t missing < <("${apt[@]}" --simulate --no-install-recommends install redis-server |
		awk '$1 == "Inst" { print $2 }')
	"${apt[@]}" download redis-server redis-tools "${missing[@]}" || return
	for deb in ./*.deb; do
		dpkg-deb --extract "$deb" "$dir/root" || return
	done
	cd "$dir" && rm -rf apt

	cat >redis-server <<-'WRAPPER'
		#!/bin/sh
		root=$(dirname "$0")/root
		for libraries in "$root"/usr/lib/*-linux-* "$root"/lib/*-linux-*; do
		  LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
		done
		export LD_LIBRARY_PATH
		exec "$root/usr/bin/redis-server" "$@"
	WRAPPER
	chmod +x redis-server
)

if [[ -n ${SLUICE_TEST_REDIS:-} ]]; then
	use "$SLUICE_TEST_REDIS"
	say "SLUICE_TEST_REDIS is '$SLUICE_TEST_REDIS', which is not a Redis or Valkey server of version $oldest_major or later."
	exit 1
fi

use redis-server
use valkey-server
use "$cache/redis-conda/bin/redis-server"
use "$cache/redis-apt/redis-server"

say "Found no Redis server to run."
if command -v micromamba >/dev/null && get_by_micromamba >&2; then
	use "$cache/redis-conda/bin/redis-server"
fi
if command -v brew >/dev/null && get_by_homebrew >&2; then
	use "$(brew --prefix redis)/bin/redis-server"
fi
if command -v apt-get >/dev/null && get_by_apt >&2; then
	use "$cache/redis-apt/redis-server"
fi

say "Could not get one with micromamba, Homebrew or apt. Install Redis or Valkey $oldest_major or later,"
say "then put it on PATH or set SLUICE_TEST_REDIS to its server program."
exit 1
