AllCops:
  NewCops: enable
  SuggestExtensions: false
  TargetRubyVersion: 3.1

# Bundler requires the file that has the gem's name.
Naming/FileName:
  Exclude: ['**/pg-idemkey.rb']

Metrics/ParameterLists:
  CountKeywordArgs: false

Style/Documentation:
  Exclude: ['test/**/*']
