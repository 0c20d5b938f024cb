<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="5" failures="2" errors="0" time="2.233475">
	<testsuite tests="5" failures="2" time="0.009000" name="example.org/tiny" timestamp="2026-12-25T15:54:31Z">
		<properties>
			<property name="go.version" value="go1.19.8 linux/amd64"></property>
		</properties>
		<testcase classname="example.org/tiny" name="TestWorks/bad" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestWorks/bad&#xA;    a_test.go:3: expected 2, got 3&#xA;    --- FAIL: TestWorks/bad (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.org/tiny" name="TestWorks" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestWorks&#xA;--- FAIL: TestWorks (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.org/tiny" name="TestSkipped" time="0.000000">
			<skipped message="=== RUN   TestSkipped&#xA;    a_test.go:4: &#xA;--- SKIP: TestSkipped (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="example.org/tiny" name="TestWorks/good" time="0.000000"></testcase>
		<testcase classname="example.org/tiny" name="TestFine" time="0.000000"></testcase>
	</testsuite>
</testsuites>