import type { FileFlag } from './vocabulary.ts';

const CI_FOLDERS =
  /^\.(github\/(workflows|actions)|(forgejo|gitea)\/workflows|circleci|buildkite|woodpecker|gitlab\/ci|ci)\//;
const CI_FILES =
  /(^|\/)(Jenkinsfile|(\.gitlab-ci|\.travis|\.drone|\.woodpecker|\.cirrus|\.?appveyor|azure-pipelines|bitbucket-pipelines|buildspec|cloudbuild)\.ya?ml)$/;
const LOCK_FILES =
  /(\.lock|\.lockb|\.lockfile|[.-]lock\.(json|yaml|hcl)|(^|\/)(npm-shrinkwrap\.json|go\.sum|go\.work\.sum|Package\.resolved|pylock\.toml))$/;

const RULES: [FileFlag, RegExp][] = [
  ['ignore_rules', /(^|\/)\.gitignore$/],
  ['attribute_rules', /(^|\/)\.gitattributes$/],
  ['ci_config', CI_FOLDERS],
  ['ci_config', CI_FILES],
  ['lock_file', LOCK_FILES],
];

/** The flags that a change earns by where it is. */
export function pathFlags(path: string): FileFlag[] {
  return RULES.filter(([, pattern]) => pattern.test(path)).map(([flag]) => flag);
}
