import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Map;
import java.util.Properties;
import java.util.UUID;

/** Places an order once, however often the call has to be retried. */
public final class Checkout {
  private static final int ATTEMPTS = 4;
  private static final String TRANSIENT = "IK002|55P03|(08|40|53|57)...";
  private static final Map<String, String> REFUSALS =
      Map.ofEntries(Map.entry("IK001", "this key was used for another order"),
          Map.entry("IK003", "this order was placed, too long ago to show"),
          Map.entry("IK008", "this order was cancelled"));

  // The server builds and reads the JSON, so this needs no JSON library.
  private static final String INSERT = "SELECT (result ->> 'id')::bigint AS id, replayed"
      + " FROM idemkey.insert('orders', ?, jsonb_build_object('cart_id', ?, 'amount_cents', ?))";

  record Order(long id, boolean replayed) {}

  static Order insertOrder(String key, String cartId, long amountCents) throws SQLException {
    Properties options = new Properties();
    options.setProperty("socketTimeout", "5");
    try (Connection connection = DriverManager.getConnection(System.getenv("JDBC_URL"), options);
         PreparedStatement insert = connection.prepareStatement(INSERT)) {
      insert.setString(1, key);
      insert.setString(2, cartId);
      insert.setLong(3, amountCents);
      ResultSet row = insert.executeQuery();
      row.next();
      return new Order(row.getLong("id"), row.getBoolean("replayed"));
    }
  }

  static Order placeOrder(String key, String cartId, long amountCents)
      throws SQLException, InterruptedException {
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
      Thread.sleep(100L * ((1 << attempt) - 1));
      try {
        return insertOrder(key, cartId, amountCents);
      } catch (SQLException error) {
        if (!String.valueOf(error.getSQLState()).matches(TRANSIENT)) {
          throw error;
        }
        System.err.println(error.getMessage());
      }
    }
    throw new SQLException("outcome unknown: try again with key " + key, "08007");
  }

  /** The arguments are a cart, an amount in cents, and optionally a key. */
  public static void main(String[] args) throws InterruptedException {
    // Once, before the first attempt
    String key = args.length > 2 ? args[2] : UUID.randomUUID().toString();
    try {
      Order order = placeOrder(key, args[0], Long.parseLong(args[1]));
      System.out.println("order " + order.id() + (order.replayed() ? " replayed" : " placed"));
    } catch (SQLException error) {
      String state = String.valueOf(error.getSQLState());
      System.err.println(REFUSALS.getOrDefault(state, error.getMessage()));
      System.exit(1);
    }
  }
}
