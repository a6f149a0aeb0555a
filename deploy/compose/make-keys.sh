#!/bin/sh
# Makes the master key and the admin key in the folder $1. One that is there is never replaced.
set -eu
cd "$1"

for name in master-key admin-key; do
    if [ ! -s $name ]; then
        head -c 32 /dev/urandom | base64 > $name.new
        # Baton runs as another user, and only this project's containers mount the folder.
        chmod 644 $name.new
        sync $name.new
        mv $name.new $name
    fi
done
