#!/usr/bin/env bash
# Installs the RTSP server and the MQTT broker of the tests into the cache folder, unless they are there or on the PATH.
# Prints the folders to add to the PATH.
home=${XDG_CACHE_HOME:-$HOME/.cache}/jevlens-tests
folders=/usr/sbin
for program in mediamtx mosquitto; do
  folders=$folders:$home/$program/bin:$home/$program/sbin
  PATH=$PATH:$folders command -v $program >/dev/null && continue
  if installer=$(command -v micromamba || command -v mamba || command -v conda); then
    "$installer" create -q -y -p "$home/$program" --override-channels -c conda-forge $program >&2
  else
    echo "The test of cameras needs $program. Install that, or micromamba, which then fetches it." >&2
  fi
done
echo "$folders"
