package e2e_test

import (
	"archive/tar"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"engage/engagement"
	"engage/images"
	made "engage/images/oci/ocitest"
	"engage/test/lab"
	"engage/test/rig"
)

const registry = "127.0.0.1:5000"

// toolImage has no distribution. Its second layer removes a program, and adds a user and a program with a capability.
func toolImage(t *testing.T) made.Image {
	busybox, err := os.ReadFile("/bin/busybox")
	if err != nil {
		t.Fatal(err)
	}
	capable := made.File("capable/grep", string(busybox)).With(0o755, 0)
	capable.PAXRecords = map[string]string{"SCHILY.xattr.security.capability": "\x01\x00\x00\x02\x00\x20" + strings.Repeat("\x00", 14)} // cap_net_raw=ep
	return made.Image{
		Config: map[string]any{"Env": []string{"PATH=/bin", "FROM=image"}, "User": "app", "WorkingDir": "/home/app", "Entrypoint": []string{"env", "ENTERED=yes"}, "Cmd": []string{"echo", "default"}},
		Layers: [][]byte{made.Busybox(t), made.Tar(t, made.File("bin/.wh.vi", ""), capable,
			made.File("etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n"), made.Folder("home/app").With(0o755, 1000))},
	}
}

// importTool imports toolImage as the toolkit tool, from a registry on the bench's loopback.
func (b bench) importTool(t *testing.T) (digest string) {
	server := &http.Server{Handler: made.Registry(t, toolImage(t).Layout(t))}
	listener := b.machine.Listen(t, registry)
	go func() { _ = server.Serve(listener) }() // it ends with the next line
	defer server.Close()
	b.Env = append(b.Env, "DOCKER_CONFIG="+t.TempDir())
	return b.Must(t, "image", "import", "tool", registry+"/team/tool:1")
}

// otherHost gives the stack's next commands a home and a cache of their own, until the function that
// it returns is called. That cache has the default toolkit and the templates, and lacks one image.
func (b bench) otherHost(t *testing.T, lacking string) (cache string, back func()) {
	var list []images.Image
	b.JSON(t, &list, "image", "list")
	lacked := list[slices.IndexFunc(list, func(i images.Image) bool { return i.Digest == lacking })]
	store := filepath.Dir(filepath.Dir(lacked.RootDisk))
	shared, dir := filepath.Dir(filepath.Dir(store)), lab.TempDir(t)
	cache = filepath.Join(dir, "cache")
	script := `mkdir -p "$2/images/v1" && cp -rs "$1"/images/v1/{blobs,parts,manifests} "$2/images/v1" && ln -s "$1"/{hosts,templates} "$2" &&
		rm "$2/images/v1/manifests/$3.json" "$2/images/v1/blobs/$4"`
	if out, err := exec.Command("bash", "-c", script, "-", shared, cache, strings.TrimPrefix(lacking, "sha256:"), filepath.Base(lacked.RootDisk)).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	before := b.Env
	b.Env = append(slices.Clone(before), "ENGAGE_HOME="+filepath.Join(dir, "home"), "ENGAGE_CACHE="+cache)
	return cache, func() { b.Env = before }
}

func (b bench) testImportedToolkit(t *testing.T, digest string) {
	r := b.Try(t, "run", "box", "--toolkit", "tool", "--env", "OWN=1", "--", "sh", "-c",
		`echo $(id -u) $PWD $HOME $FROM $OWN; test -e /bin/vi || echo no vi; /capable/grep CapEff /proc/self/status; test -c /dev/net/tun && echo tun; wget -qO- http://`+rig.Web)
	expect(t, r, 0, "1000 /home/app /home/app image 1\nno vi\nCapEff:\t0000000000002000\ntun\n")
	if run := b.LastRun(t, "box"); run.Platform.ToolkitDigest != digest || len(run.Conditions) > 0 {
		t.Errorf("the run had %+v and the conditions %v", run.Platform, run.Conditions)
	}
	if again := b.Must(t, "image", "import", "tool", b.File(t, "tool.tar", string(made.Tar(t, toolImage(t).Saved(t, registry+"/team/tool:1")...)))); again != digest {
		t.Errorf("the same image from an archive has the digest %s, and not %s", again, digest)
	}
}

func (b bench) testPublish(t *testing.T, digest string) {
	local := b.Worker(t).Name
	api := b.Client(t, "")
	token, err := api.CreateToken(t.Context(), engagement.TokenRequest{Role: engagement.Operator})
	if err != nil {
		t.Fatal(err)
	}
	cache, back := b.otherHost(t, digest)
	b.Must(t, "uplink", "add", "lab", "--namespace", b.site.Path())
	b.Env = append(b.Env, "ENGAGE_SERVER="+api.URL(), "ENGAGE_TOKEN="+token.Secret) // or that home would get a server of its own
	far := b.StartWorker(t, "--pool", "0")
	back()
	defer far.Stop(t)
	b.Must(t, "worker", "drain", local)
	if r := b.Try(t, "run", "box", "--toolkit", "tool", "--", "true"); !strings.Contains(r.Stderr, `has no toolkit "tool"`) {
		t.Fatalf("before it is published: %s", r)
	}

	publish := b.Command("image", "publish", "tool")
	publish.Env = append(publish.Env, "ENGAGE_TOKEN="+token.Secret)
	if r := b.Start(t, publish).Wait(t); r.Status == 0 || !strings.Contains(r.Stderr, "takes the role admin") {
		t.Errorf("an operator publishes: %s", r)
	}
	if r := b.Try(t, "image", "publish", "tool"); r.Stdout != digest+"\n" || !strings.Contains(r.Stderr, "it is on 2 workers") {
		t.Fatal(r)
	}
	if _, err := images.Open(cache, digest); err != nil {
		t.Error(err)
	}
	expect(t, b.Try(t, "run", "box", "--toolkit", "tool", "--", "sh", "-c", "echo $FROM"), 0, "image")
	if run := b.LastRun(t, "box"); run.Worker == local || run.Platform.ToolkitDigest != digest {
		t.Errorf("it ran on %s, with %+v", run.Worker, run.Platform)
	}
	b.Must(t, "image", "withdraw", "tool")
	far.Await(t, "the worker to drop the toolkit", func(w engagement.Worker) bool { return !slices.Contains(w.Toolkits, "tool") })
}

// largeArchive writes an archive as from `docker save`, of one layer with files of 1 MiB each.
func largeArchive(t *testing.T, mib int) string {
	layer := func(w io.Writer) {
		archive, noise := tar.NewWriter(w), rand.NewChaCha8([32]byte{})
		for n := range mib { // the writer's first error is also that of its Close
			_ = archive.WriteHeader(&tar.Header{Name: fmt.Sprint("data/", n), Size: 1 << 20})
			_, _ = io.CopyN(archive, noise, 1<<20)
		}
		if err := archive.Close(); err != nil {
			t.Fatal(err)
		}
	}
	hash := sha256.New()
	layer(hash)
	file, err := os.Create(filepath.Join(t.TempDir(), "large.tar"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	archive := tar.NewWriter(file)
	_ = archive.WriteHeader(&tar.Header{Name: "layer", Size: int64(mib)*(1<<20+512) + 1024})
	layer(archive)
	for name, text := range map[string]string{"config": string(made.Image{}.ConfigFile(t, fmt.Sprintf("sha256:%x", hash.Sum(nil)))), "manifest.json": `[{"Config":"config","Layers":["layer"]}]`} {
		_ = archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(text))})
		_, _ = io.WriteString(archive, text)
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Name()
}

func TestALargeImageImportsInFlatMemory(t *testing.T) {
	lab.NeedLong(t)
	b := onNamespaceUplink(t)
	_, back := b.otherHost(t, b.importTool(t))
	defer back()
	peak := func(mib int) int64 {
		cmd := b.Command("image", "import", "large", largeArchive(t, mib))
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		kib := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
		t.Logf("an image of %d MiB took %d MiB", mib, kib>>10)
		return kib
	}
	if small, large := peak(64), peak(2048); large > small*3/2 {
		t.Error("memory grows with the image")
	}
}
