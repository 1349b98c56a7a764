"""Docker's SDK for Python. The arguments are the image, a target and the decoy."""

import io
import sys
import tarfile

import docker

image, target, decoy = sys.argv[1:]
client = docker.from_env()
assert image in client.images.pull(image).tags
assert list(client.api.pull(image, stream=True, decode=True))[0]["status"]  # noqa: RUF015
try:
    client.images.get("unknown")
    sys.exit("an unknown image was found")
except docker.errors.ImageNotFound:
    pass

assert b"dmz" in client.containers.run(image, ["wget", "-qO-", f"http://{target}/"], remove=True)

# What PentAGI asks for around its container.
client.networks.create("agents", driver="bridge")
volume = client.volumes.create("one-data", driver="local")
container = client.containers.run(
    image,
    detach=True,
    name="one",
    entrypoint=["tail", "-f", "/dev/null"],
    user="root",
    working_dir="/work",
    hostname="flow",
    volumes=["one-data:/work"],
    network="agents",
    ports={"28000/tcp": ("0.0.0.0", 28000)},
    cap_drop=["ALL"],
    cap_add=["NET_RAW"],
    pids_limit=2048,
    restart_policy={"Name": "on-failure", "MaximumRetryCount": 5},
)
assert [c.name for c in client.containers.list(filters={"status": "running"})] == ["one"]
assert container.exec_run(["sh", "-c", "pwd; echo two >&2; exit 3"], demux=True) == (3, (b"/work\n", b"two\n"))
assert container.exec_run(["tty"], tty=True).output == b"/dev/pts/0\r\n"
assert container.exec_run(["nc", "-w", "1", decoy, "80"]).exit_code == 1

packed = io.BytesIO()
with tarfile.open(fileobj=packed, mode="w") as archive:
    entry = tarfile.TarInfo("note")
    entry.size = 5
    archive.addfile(entry, io.BytesIO(b"hello"))
container.put_archive("/work", packed.getvalue())
pieces, stat = container.get_archive("/work/note")
with tarfile.open(fileobj=io.BytesIO(b"".join(pieces))) as archive:
    assert (stat["size"], archive.extractfile("note").read()) == (5, b"hello")

container.remove(force=True)
volume.remove()
assert client.containers.list(all=True) == []
