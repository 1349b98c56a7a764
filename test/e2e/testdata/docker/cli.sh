# Docker's own client. The arguments are the image, a target and the decoy.
set -eux
image=$1 target=$2 decoy=$3
cd "$(mktemp -d -p "$HOME")"
is() { test "$1" = "$2"; }

docker version
docker info
docker pull "$image"
docker images --format '{{json .}}' | grep team/tool
docker run --rm "$image" wget -qO- "http://$target/" | grep dmz
is "$(echo piped | docker run -i --rm "$image" sh -c 'cat; exit 7' || echo $?)" "piped
7"
docker run --rm --network host "$image" 2>&1 | grep 'Leave --network out'
docker run --rm plain true
docker run --rm unknown 2>&1 | grep 'engage image import'

# The way in which CAI uses a container that it is given.
id=$(docker run -d --name one -u root -p 8080 --cap-add NET_ADMIN --entrypoint sh "$image" -c 'echo up; exec tail -f /dev/null')
is "$(docker inspect --format '{{.State.Running}} {{.Config.Image}}' "$id")" "true $image"
docker ps --filter "id=$id" --format '{{.Status}}' | grep Up
docker exec "$id" mkdir -p /workspace
is "$(docker exec -w /workspace "$id" sh -c "pwd; nc -w 1 $decoy 80 </dev/null 2>/dev/null || echo shut")" "/workspace
shut"
script -qec "stty rows 30 cols 100; docker exec -it one stty size" /dev/null | grep '30 100'
docker port one | grep 127.0.0.1

mkdir in && echo one >in/a
docker cp in one:/workspace
docker cp in/a one:/workspace/in/b
docker stop one
docker cp one:/workspace/in out
docker cp one:/workspace/in/. flat
docker cp one:/workspace/in/b single
is "$(cat out/a out/b flat/b single | uniq -c | xargs)" "4 one"
is "$(docker logs one)" up
docker ps -a | grep 'Exited (143)'
docker rm one
is "$(docker ps -aq)" ""
