package mcp

import (
	"context"
	"path"
	"slices"
	"strings"

	"engage/engagement"
	"engage/findings"
	"engage/findings/library"
	"engage/web/client"
)

// wording is what add_finding and edit_finding share.
type wording struct {
	Severity    string   `json:"severity,omitempty" jsonschema:"info, low, medium, high or critical. By default, that of cvss."`
	CVSS        *string  `json:"cvss,omitempty" jsonschema:"A vector of CVSS 3.1 or 4.0."`
	Writeup     string   `json:"writeup,omitempty" jsonschema:"A name from list_writeups, which gives what you leave out."`
	Description *string  `json:"description,omitempty" jsonschema:"Markdown, like impact, steps and remediation."`
	Impact      *string  `json:"impact,omitempty"`
	Steps       *string  `json:"steps,omitempty"`
	Remediation *string  `json:"remediation,omitempty"`
	Evidence    *string  `json:"evidence,omitempty" jsonschema:"Plain text."`
	CVEs        []string `json:"cves,omitempty"`
	CWEs        []string `json:"cwes,omitempty"`
	References  []string `json:"references,omitempty"`
	Targets     []string `json:"targets,omitempty" jsonschema:"Places to add. Each is an address or a name, perhaps with a port; or a URL."`
	Note        string   `json:"internal_note,omitempty" jsonschema:"For the team. The client never sees it."`
}

func (w wording) edit() engagement.FindingEdit {
	return engagement.FindingEdit{
		Severity: findings.Severity(w.Severity), CVSSVector: w.CVSS, Writeup: w.Writeup, Description: w.Description, Impact: w.Impact, Steps: w.Steps,
		Remediation: w.Remediation, Evidence: w.Evidence, CVEs: w.CVEs, CWEs: w.CWEs, References: w.References, AddTargets: w.Targets, Note: w.Note,
	}
}

type oneFinding struct {
	Finding string `json:"finding"`
}

const onlyDrafts = " An agent can do this only to drafts."

func (t tools) writeups() {
	addWithin(t, "add_finding", adds, "Record a weakness that no scanner's report holds. It is a draft until a person confirms it.", func(ctx context.Context, c *client.Client, name string, in struct {
		within
		Title  string `json:"title"`
		Target string `json:"target,omitempty" jsonschema:"An address or a name, perhaps with a port; or a URL."`
		wording
		Runs []string `json:"runs,omitempty" jsonschema:"The runs that show it."`
	}) (any, error) {
		req, err := in.edit().Request()
		if err != nil {
			return nil, err
		}
		// Whatever the token's role, these are a model's words.
		req.Title, req.Target, req.Draft = in.Title, in.Target, true
		for _, run := range in.Runs {
			req.Citations = append(req.Citations, engagement.Citation{Run: run})
		}
		f, err := c.AddFinding(ctx, name, req)
		return result{"finding": f.ID, "severity": f.Severity, "draft": f.Draft}, err
	})
	add(t, "edit_finding", adds, "Change the fields of a finding that you give."+onlyDrafts+" To any finding it can add an internal_note.", func(ctx context.Context, c *client.Client, in struct {
		oneFinding
		Title *string `json:"title,omitempty"`
		wording
		RemoveTargets []string `json:"remove_targets,omitempty"`
		Version       *int     `json:"version,omitempty" jsonschema:"From get_finding, so that you replace nothing that you have not read."`
	}) (any, error) {
		edit := in.edit()
		edit.Title, edit.RemoveTargets, edit.Version = in.Title, in.RemoveTargets, in.Version
		f, err := c.EditFinding(ctx, in.Finding, edit)
		if engagement.CodeOf(err) == engagement.CodeConflict { // its text quotes the finding, which is untrusted
			return nil, engagement.Refuse(engagement.CodeConflict, "the finding has changed since that version, and nothing was saved; read it again with get_finding")
		}
		return result{"finding": f.ID, "severity": f.Severity, "version": f.Version}, err
	})
	add(t, "attach_artifact", adds, "Attach a file that a run left in /engage/out, such as a screenshot, to a finding."+onlyDrafts, func(ctx context.Context, c *client.Client, in struct {
		oneFinding
		Run     string `json:"run"`
		Name    string `json:"name"`
		Caption string `json:"caption,omitempty"`
	}) (any, error) {
		body, err := c.Artifact(ctx, in.Run, in.Name)
		if err != nil {
			return nil, err
		}
		defer body.Close()
		a, err := c.Attach(ctx, in.Finding, engagement.AttachmentRequest{Name: path.Base(in.Name), Caption: in.Caption}, body)
		return result{"attachment": a.ID, "sha256": a.SHA256, "picture": a.IsPicture()}, err
	})
	add(t, "merge_findings", adds, "Merge other findings into one, which gains their places and evidence."+onlyDrafts, func(ctx context.Context, c *client.Client, in struct {
		oneFinding
		Others []string `json:"others"`
	}) (any, error) {
		f, err := c.MergeFindings(ctx, in.Finding, in.Others...)
		return result{"untrusted_finding": describeFinding(f.Finding)}, err
	})
	add(t, "split_finding", adds, "Split places or merged findings off a finding."+onlyDrafts, func(ctx context.Context, c *client.Client, in struct {
		oneFinding
		Parts []string `json:"parts" jsonschema:"Its places, or the IDs of findings that were merged into it."`
	}) (any, error) {
		parted, err := c.SplitFinding(ctx, in.Finding, in.Parts...)
		return result{"untrusted_findings": fit(parted, 2*maxText, func(f engagement.Finding) any { return describeFinding(f) })}, err
	})
	add(t, "list_writeups", reads, "List the standard write-ups that a finding can start from.", func(ctx context.Context, c *client.Client, in struct {
		Text string `json:"text,omitempty" jsonschema:"Only those with this in their name or title."`
	}) (any, error) {
		all, err := c.Library(ctx)
		all = slices.DeleteFunc(all, func(w library.Writeup) bool {
			return !strings.Contains(strings.ToLower(w.Name+"\n"+w.Title()), strings.ToLower(in.Text))
		})
		listed := fit(all, 2*maxText, func(w library.Writeup) any {
			return result{"name": w.Name, "title": clip(w.Title(), 400), "severity": w.Severity}
		})
		return result{"writeups": listed, "left_out": len(all) - len(listed)}, err
	})
}

// detailFinding shares the room of one result among a finding's parts.
func detailFinding(f engagement.FindingDetail) result {
	const short = maxList / 4
	out := describeFinding(f.Finding)
	for _, name := range findings.ProseFields {
		out[name] = clip(f.Field(name), maxList*3/4)
	}
	var notes []string
	for _, entry := range slices.Backward(f.History) {
		if entry.Note != "" {
			notes = append(notes, clip(entry.Actor+": "+entry.Note, short))
		}
	}
	out["evidence"], out["cvss"], out["version"] = clip(f.Evidence, maxText), f.Field("cvss"), f.Version
	out["cves"], out["cwes"], out["references"] = fit(f.CVEs, short, whole), fit(f.CWEs, short/2, whole), fit(f.References, short, whole)
	out["citations"], out["merged"], out["internal_notes"] = fit(f.Citations, 2*short, whole), fit(f.Merged, short/2, whole), fit(notes, short+100, whole)
	out["places"] = fit(f.Places, 2*short, func(p findings.Place) any { return clip(p.String(), 400) })
	out["attachments"] = fit(f.Attachments, short, func(a engagement.Attachment) any {
		return result{"name": clip(a.Name, 200), "caption": clip(a.Caption, 200)}
	})
	return out
}
