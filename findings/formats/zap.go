package formats

import (
	"cmp"
	"strings"

	"engage/findings"
	"engage/findings/internal/bound"
)

// A zapAlert is one alert of the traditional report, in XML or JSON.
type zapAlert struct {
	PluginID   loose         `xml:"pluginid"`
	Alert      string        `xml:"alert"`
	Name       string        `xml:"name"`
	RiskCode   loose         `xml:"riskcode"`
	Confidence loose         `xml:"confidence"`
	Desc       string        `xml:"desc"`
	Solution   string        `xml:"solution"`
	Reference  string        `xml:"reference"`
	CWEID      loose         `xml:"cweid"`
	Instances  []zapInstance `xml:"instances>instance"`
	// Old versions repeat the alert for each instance.
	zapInstance
}

type zapInstance struct {
	URI            string `xml:"uri"`
	Method         string `xml:"method"`
	Param          string `xml:"param"`
	Attack         string `xml:"attack"`
	Evidence       string `xml:"evidence"`
	OtherInfo      string `xml:"otherinfo"`
	RequestHeader  string `xml:"requestheader" json:"request-header"`
	RequestBody    string `xml:"requestbody" json:"request-body"`
	ResponseHeader string `xml:"responseheader" json:"response-header"`
	ResponseBody   string `xml:"responsebody" json:"response-body"`
}

var zapRisks = map[string]findings.Severity{"0": findings.Info, "1": findings.Low, "2": findings.Medium, "3": findings.High}

// A zapReader knows the site whose alerts it reads.
type zapReader struct {
	*parser
	site string
}

func readZAPXML(p *parser) error {
	r := &zapReader{parser: p}
	type header struct {
		Name      string `xml:"name,attr"`
		Generated string `xml:"generated,attr"`
		Created   string `xml:"created,attr"`
	}
	return p.eachTag(map[string]tagReader{
		"OWASPZAPReport": attributes(func(h *header) error {
			p.when = parseTime(cmp.Or(h.Created, h.Generated))
			return nil
		}),
		"site": attributes(func(h *header) error {
			r.site = h.Name
			return nil
		}),
		"alertitem": element(r.alert),
	})
}

func readZAPJSON(p *parser) error {
	r := &zapReader{parser: p}
	date := text(func(s string) { p.when = cmp.Or(parseTime(s), p.when) })
	return p.eachDocument(members{
		"@generated": date,
		"created":    date, // it has a zone, and comes second
		"site": elements(members{
			"@name":  text(func(s string) { r.site = s }),
			"alerts": elements(value(r.alert)),
		}.read),
	}.read)
}

// alert gives a finding for each parameter that ZAP attacked, since each is mended
// by itself. What it only observed, such as a missing header, is one finding for the site.
func (r *zapReader) alert(a *zapAlert) error {
	type place struct {
		findings.Asset
		location, parameter string
	}
	var places []place
	instances := map[place][]zapInstance{}
	if len(a.Instances) == 0 {
		a.Instances, a.OtherInfo = []zapInstance{a.zapInstance}, ""
	}
	for _, i := range a.Instances {
		url := cmp.Or(strings.TrimSpace(i.URI), r.site)
		var at place
		if at.Asset, at.location = findings.Locate(url); !named(at.Asset) {
			return errNoHost
		}
		if at.parameter = strings.TrimSpace(i.Method + " " + i.Param); i.Attack == "" {
			at.location, at.parameter = "", ""
		}
		if instances[at] == nil {
			places = append(places, at)
			r.gather(findings.Service{Asset: at.Asset, Name: "http", TLS: strings.HasPrefix(url, "https:")})
		}
		instances[at] = append(instances[at], i)
	}
	common := a.finding()
	other, _ := fromHTML(a.OtherInfo)
	for _, at := range places {
		f := common
		if at.parameter != "" {
			f.Title += " (" + at.parameter + ")"
		}
		f.Asset, f.Location, f.Variant, f.Evidence = at.Asset, at.location, f.Title, zapEvidence(instances[at], other)
		r.finding(f)
	}
	return nil
}

func (a *zapAlert) finding() findings.Finding {
	f := findings.Finding{
		Title: cmp.Or(a.Name, a.Alert), Severity: zapRisks[a.RiskCode.String()], Check: a.PluginID.String(), CWEs: []string{"CWE-" + a.CWEID.String()},
	}
	f.Description, _ = fromHTML(a.Desc)
	f.Remediation, _ = fromHTML(a.Solution)
	references, _ := fromHTML(a.Reference)
	f.References, f.CVEs = words(references), []string{f.Title}
	if a.Confidence.String() == "0" {
		f.Suppression = &findings.Suppression{FalsePositive: true, Justification: "Marked as a false positive in ZAP."}
	}
	return f.Normal()
}

// zapEvidence lists the instances, and then shows the first one's exchange.
func zapEvidence(instances []zapInstance, otherInfo string) string {
	var list strings.Builder
	for _, i := range instances {
		if list.Len() > 5<<10 {
			break
		}
		list.WriteString(bound.Line(i.Method+" "+i.URI, bound.URL) + labelled("\n  parameter: ", i.Param, bound.Name) +
			labelled("\n  sent: ", i.Attack, bound.Name) + labelled("\n  evidence: ", i.Evidence, bound.Name) + "\n")
	}
	first := instances[0]
	return bound.Paragraphs(bound.Text(list.String(), 5<<10), bound.Text(cmp.Or(first.OtherInfo, otherInfo), 1<<10),
		exchange(first.RequestHeader+first.RequestBody, first.ResponseHeader+first.ResponseBody))
}
