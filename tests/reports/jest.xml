<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="6" failures="1" errors="0" time="1.786">
  <testsuite name="a" errors="0" failures="1" skipped="1" timestamp="2026-12-25T15:29:35" time="1.069" tests="6">
    <testcase classname="a works" name="a works" time="0.018">
      <failure>assert.strictEqual(received, expected)

Expected value to strictly be equal to:
  3
Received:
  2
    at Object.strictEqual (/project/a.test.js:1:72)
    at Promise.finally.completed (/project/node_modules/jest-circus/build/jestAdapterInit.js:1834:28)
    at new Promise (&lt;anonymous&gt;)
    at callAsyncCircusFn (/project/node_modules/jest-circus/build/jestAdapterInit.js:1774:10)
    at _callCircusTest (/project/node_modules/jest-circus/build/jestAdapterInit.js:1167:40)
    at _runTestInContext (/project/node_modules/jest-circus/build/jestAdapterInit.js:1103:3)
    at runTestWithContext (/project/node_modules/jest-circus/build/jestAdapterInit.js:996:5)
    at _runTestsForDescribeBlockOnce (/project/node_modules/jest-circus/build/jestAdapterInit.js:1008:11)
    at _runTestsForDescribeBlock (/project/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at _runTestsForDescribeBlockOnce (/project/node_modules/jest-circus/build/jestAdapterInit.js:1003:11)
    at _runTestsForDescribeBlock (/project/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at run (/project/node_modules/jest-circus/build/jestAdapterInit.js:789:3)
    at runAndTransformResultsToJestFormat (/project/node_modules/jest-circus/build/jestAdapterInit.js:2300:21)
    at jestAdapter (/project/node_modules/jest-circus/build/runner.js:111:19)
    at runTestInternal (/project/node_modules/jest-runner/build/index.js:247:16)
    at runTest (/project/node_modules/jest-runner/build/index.js:315:7)</failure>
    </testcase>
    <testcase classname="a inner works" name="a inner works" time="0.001">
    </testcase>
    <testcase classname="a after" name="a after" time="0.001">
    </testcase>
    <testcase classname="b works" name="b works" time="0.001">
    </testcase>
    <testcase classname="b skipped" name="b skipped" time="0">
      <skipped/>
    </testcase>
    <testcase classname=" top" name=" top" time="0.001">
    </testcase>
  </testsuite>
</testsuites>