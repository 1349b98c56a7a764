package console

import (
	"github.com/labstack/echo/v4"

	"engage/engagement"
)

// route lists every path. A GET changes nothing, but for the steps of signing in.
func (c *console) route(e *echo.Echo) {
	e.GET("/static/:file", c.assets.serve)
	e.GET("/signin", c.open(signInPage))
	e.POST("/signin", c.open(signIn))
	e.GET(engagement.LinkPath, c.open(signInByLink))
	e.GET("/signin/oidc", c.open(beginOIDC))
	e.GET(callbackPath, c.open(finishOIDC))

	get := func(path string, h handler) { e.GET(path, c.signedIn(h, 0)) }
	post := func(path string, a action) { e.POST(path, c.signedIn(act(a), smallForm)) }
	postScope := func(path string, h handler) { e.POST(path, c.signedIn(h, scopeForm)) }

	get("/account", page("account", accountPage))
	post("/account/password", changePassword)
	get("/account/second-factor", page("second_factor", secondFactorPage))
	post("/account/second-factor", addSecondFactor)
	post("/account/second-factor/remove", removeSecondFactor)
	post("/account/sessions/end", endSession)
	post("/signout", signOut)

	get("/", page("engagements", engagementsPage))
	get("/new", page("editor", newScopePage))
	postScope("/new/review", page("editor", reviewPage))
	postScope("/new", act(start))
	e.POST("/new/import", c.signedIn(page("editor", importPage), listsForm))
	e.POST("/new/import/account", c.signedIn(download(accountFile), listsForm))

	const in = "/engagements/:name"
	get(in, page("overview", overviewPage))
	get(in+"/changes", awaitChange)
	post(in+"/pause", shift(c.server.Pause))
	post(in+"/resume", shift(c.server.Resume))
	post(in+"/stop", shift(c.server.Stop))
	post(in+"/close", shift(c.server.CloseEngagement))

	get(in+"/scope", page("scope", scopePage))
	get(in+"/scope/file", download(scopeFile))
	get(in+"/amend", page("editor", amendPage))
	postScope(in+"/amend/review", page("editor", reviewPage))
	postScope(in+"/amend", act(amend))

	get(in+"/runs", page("runs", runsPage))
	post(in+"/runs", startRun)
	post(in+"/plan", runPlan)
	get("/runs/:id", page("run", runPage))
	get("/runs/:id/stream", streamOutput)
	get("/runs/:id/output", download(outputFile))
	get("/runs/:id/artifact", download(artifactFile))
	post("/runs/:id/cancel", cancelRun)

	get(in+"/vms", page("vms", vmsPage))
	post(in+"/vms", createVMs)
	post("/vms/:id/extend", extendVM)
	post("/vms/:id/remove", removeVM)
	post("/vms/:id/snapshot", snapshotVM)

	get(in+"/secrets", page("secrets", secretsPage))
	post(in+"/secrets", setSecret)
	post(in+"/secrets/remove", removeSecret)

	get(in+"/tree", page("tree", treePage))
	post("/nodes/:id/note", noteNode)
	post("/nodes/:id/keep", cutTree("Kept", c.server.Keep))
	post("/nodes/:id/prune", cutTree("Pruned", c.server.Prune))

	get(in+"/hosts", page("hosts", hostsPage))
	get(in+"/hosts/:host", page("host", hostPage))
	get(in+"/services", page("services", servicesPage))
	get(in+"/coverage", page("coverage", coveragePage))
	get(in+"/coverage/tried", page("tried", triedPage))
	get(in+"/findings", page("findings", findingsPage))
	get(in+"/findings/new", page("finding_form", newFindingPage))
	e.POST(in+"/findings", c.signedIn(act(addFinding), findingForm))
	get("/findings/:id", page("finding", findingPage))
	post("/findings/:id/triage", triage)
	get("/findings/:id/edit", page("finding_form", editFindingPage))
	e.POST("/findings/:id", c.signedIn(editFinding, findingForm))
	e.POST(in+"/findings/preview", c.signedIn(previewFinding, smallForm))
	post(in+"/findings/triage", triageTicked)
	post(in+"/findings/merge", mergeTicked)
	post("/findings/:id/merge", mergeFindings)
	post("/findings/:id/split", splitFinding)
	e.POST("/findings/:id/attachments", c.signedIn(act(attach), findingForm))
	get("/attachments/:id", attachmentFile)
	post("/attachments/:id/caption", caption)
	post("/attachments/:id/remove", detach)
	get(in+"/library", page("library", libraryPage))
	post(in+"/library", applyLibrary)
	get(in+"/sources", page("sources", sourcesPage))
	e.POST(in+"/sources", c.signedIn(act(importScans), streamedForm))
	get("/sources/:id/file", download(sourceFile))

	get(in+"/flows", page("flows", flowsPage))
	get(in+"/blocked", page("blocked", blockedPage))
	get(in+"/queries", page("queries", queriesPage))
	get(in+"/who", page("who", whoPage))
	get("/who", page("who", whoPage))

	get(in+"/evidence", page("evidence", evidencePage))
	get(in+"/report", download(draftFile))
	e.POST(in+"/report", c.signedIn(download(filledTemplate), templateForm))
	get(in+"/reports", page("reports", reportsPage))
	e.POST(in+"/reports", c.signedIn(act(issueReport), templateForm))
	post(in+"/reports/texts", editReport)
	get(in+"/reports/preview", page("report_preview", previewPage))
	get(in+"/reports/draft", previewDocument)
	get(in+"/reports/file", download(issuedFile))
	get("/report-template", download(templateFile))
	get(in+"/bundle", download(bundleFile))
	get(in+"/export", download(exportFile))
	get(in+"/purge", page("purge", purgePage))
	post(in+"/purge", purge)
	post("/cleanups/:id/done", finishCleanup)

	get(in+"/approvals", page("approvals", approvalsPage))
	post(in+"/approvals", requestApproval)
	get("/approvals", page("approvals", approvalsPage))
	get("/approvals/:id", page("approval", approvalPage))
	post("/approvals/:id/grant", answerApproval(c.server.Approve))
	post("/approvals/:id/deny", answerApproval(c.server.Deny))

	get(in+"/audit", page("audit", auditPage))
	get("/audit", page("audit", auditPage))
	get("/workers", page("workers", workersPage))
	post("/workers/drain", drainWorker)
	get("/users", page("users", usersPage))
	post("/users", createUser)
	post("/users/role", setRole)
	post("/users/change", changeUser)
	get(in+"/roles", page("roles", rolesPage))
	get(in+"/tokens", page("tokens", tokensPage))
	get("/tokens", page("tokens", tokensPage))
	post("/tokens", createToken)
	post("/tokens/:id/revoke", revokeToken)
}
