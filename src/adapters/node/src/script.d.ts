/** The text of sql/portable/install.sql.  build.js writes the module, so that bundlers keep it. */
export const SCRIPT: string;
