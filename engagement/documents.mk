.PHONY: test-documents
test-documents: deps-test image ## Run the reports' tests, with LibreOffice to render the DOCX (root)
	@.ci/packages libreoffice-writer fonts-liberation
	ENGAGE_TEST_LONG=1 $(GO_TEST) $(TESTFLAGS) ./engagement/internal/report/...
	ENGAGE_TEST_LONG=1 $(GO_TEST) $(TESTFLAGS) -run ^TestAReportForTheClient ./test/e2e
