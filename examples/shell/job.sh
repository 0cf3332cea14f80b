#!/bin/sh
# A job that runs on one machine at a time, however many start it.
#
# Usage: job.sh [STEPS [TTL]]
#
# It exits 75 if it didn't get the lock, and 76 if it lost the lock and was stopped.
# For cron, add --conflict-exit-code 0: a run elsewhere is no failure.
# For a migration, add --wait 10m: nobody goes on before it is done.
set -eu

# Start again under the lock. SLUICE_TOKEN can't be the sign: it may be an outer lock's.
if [ "${1:-}" != --locked ]; then
	exec sidecar lock nightly-report --ttl "${2:-10s}" -- sh "$0" --locked "${1:-5}"
fi
steps=$2

step=1
while [ "$step" -le "$steps" ]; do
	# Send the token with each write, so that the resource can refuse an old holder.
	echo "step $step with token $SLUICE_TOKEN"
	sleep 1
	step=$((step + 1))
done
echo finished
