# shellcheck shell=bash
# Packs a folder as an image, in the format of `docker save`, without Docker.

# pack_image ARCHIVE FOLDER USER ENTRYPOINT_JSON NAME[,VARIABLE=VALUE]...
# Each NAME is an image of the same files, with its own environment. USER (uid:gid) owns the folders
# in USERS_FOLDERS, and root all others.
# Equal contents give an equal archive, which is how a cluster tells that it has an image already.
pack_image() {
  local archive=$1 folder=$2 user=$3 entrypoint=$4 work digest architecture image count=0
  local reproducible=(--sort=name --mtime=@0 --numeric-owner --owner=0 --group=0) owned
  shift 4
  architecture=$(architecture)
  mkdir -p "$(dirname "$archive")"
  work=$(mktemp -d "$archive.XXXXXX")

  tar "${reproducible[@]}" -C "$folder" -cf "$work/layer.tar" .
  for owned in ${USERS_FOLDERS:-}; do
    # The later entry wins.
    tar "${reproducible[@]}" --owner="${user%:*}" --group="${user#*:}" -C "$folder" -rf "$work/layer.tar" "$owned"
  done
  digest=$(sha256sum "$work/layer.tar")
  for image; do
    jq -n --arg architecture "$architecture" --arg user "$user" --argjson entrypoint "$entrypoint" \
      --arg layer "sha256:${digest%% *}" --arg image "$image" '{
        os: "linux",
        architecture: $architecture,
        config: {
          User: $user,
          Entrypoint: $entrypoint,
          Env: (["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"] + ($image / ",")[1:])
        },
        rootfs: {type: "layers", diff_ids: [$layer]}
      }' >"$work/config-$count.json"
    count=$((count + 1))
  done
  jq -n '$ARGS.positional | to_entries |
    map({Config: "config-\(.key).json", Layers: ["layer.tar"], RepoTags: (.value / ",")[:1]})' \
    --args "$@" >"$work/manifest.json"

  (cd "$work" && tar "${reproducible[@]}" -cf image.tar manifest.json config-*.json layer.tar)
  mv "$work/image.tar" "$archive"
  rm -r "$work"
}

# add_disk_tools FOLDER: the programs for node-daemon, with their libraries. They are this machine's, or
# Debian's for another architecture.
add_disk_tools() {
  local tool
  if is_cross_build; then
    quietly mmdebstrap --variant=extract --architectures="$(architecture)" --skip=check/empty,check/qemu \
      --include=mdadm,mount,util-linux,xfsprogs bookworm "$1"
    # mmdebstrap copies these from this machine.
    rm -rf "${1:?}"/{dev,etc/apt,etc/hostname,etc/resolv.conf}
    mkdir -p "$1/run"
    return
  fi
  "$ROOT/hack/tools" disks
  mkdir "$1/run"
  for tool in blkdiscard blkid losetup mdadm mkfs.xfs; do
    cp "$(command -v $tool)" "$1/usr/bin/"
    ldd "$1/usr/bin/$tool" | grep --only-matching '/[^ ]*' | xargs cp --dereference --parents --target-directory "$1"
  done
}

# pack_binary ARCHIVE BINARY_FILE NAME...: the same programs as the Dockerfile's stage of that name.
pack_binary() {
  local folder path
  folder=$(mktemp -d)
  path=/usr/bin/$(basename "$2")
  mkdir -p "$folder/usr/bin"
  cp "$2" "$folder$path"
  [ "$path" != /usr/bin/node-daemon ] || add_disk_tools "$folder"
  chmod -R 755 "$folder"
  pack_image "$1" "$folder" 65532:65532 "[\"$path\"]" "${@:3}"
  rm -r "$folder"
}
