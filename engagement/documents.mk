.PHONY: test-documents
test-documents: ## Run the reports' tests, with LibreOffice to render the DOCX (root)
	@.ci/packages poppler-utils libreoffice-writer fonts-liberation
	ENGAGE_TEST_LONG=1 $(GO_TEST) $(TESTFLAGS) ./engagement/internal/report/...
